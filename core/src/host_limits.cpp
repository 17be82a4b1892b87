#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <chunkrun/core/environment.hpp>
#include <chunkrun/core/host_limits.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/core/units.hpp>
#include <filesystem>
#include <fstream>
#include <limits>

namespace chunkrun {
namespace {

constexpr std::int64_t unlimited = std::numeric_limits<std::int64_t>::max();

// A group is bound by its ancestors' limits too.
std::int64_t limit_of_group(const std::filesystem::path& mount, std::filesystem::path group,
                            const char* limit_file) {
  std::int64_t limit = unlimited;
  for (group = group.relative_path();; group = group.parent_path()) {
    std::string text;
    std::ifstream(mount / group / limit_file) >> text;
    limit = std::min(limit, parse_integer(text).value_or(unlimited));
    if (group.empty()) return limit;
  }
}

std::int64_t cgroup_limit() {
  std::int64_t limit = unlimited;
  std::ifstream memberships("/proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    const std::vector<std::string_view> parts = split(line, ':');
    if (parts.size() != 3) continue;
    if (parts[1].empty()) {
      limit = std::min(limit, limit_of_group("/sys/fs/cgroup", parts[2], "memory.max"));
    } else if (parts[1] == "memory") {
      limit = std::min(limit,
                       limit_of_group("/sys/fs/cgroup/memory", parts[2], "memory.limit_in_bytes"));
    }
  }
  return limit;
}

// 0 if the variable is not set.
std::int64_t slurm_number(const char* name) {
  return std::clamp<std::int64_t>(
      parse_integer(environment_variable(name).value_or("")).value_or(0), 0, std::int64_t{1} << 28);
}

// Slurm counts in MiB, and 0 means the whole node.
std::int64_t slurm_limit() {
  std::int64_t mebibytes = slurm_number("SLURM_MEM_PER_NODE");
  if (mebibytes == 0) {
    mebibytes = slurm_number("SLURM_MEM_PER_CPU") *
                std::max<std::int64_t>(1, slurm_number("SLURM_CPUS_ON_NODE"));
  }
  return mebibytes == 0 || mebibytes > unlimited / mebibyte ? unlimited : mebibytes * mebibyte;
}

}  // namespace

std::int64_t host_memory_limit() {
  return std::min<std::int64_t>(
      {sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), cgroup_limit(), slurm_limit()});
}

std::int64_t default_host_budget() {
  constexpr std::int64_t drivers_share = 256 * mebibyte;
  const std::int64_t limit = host_memory_limit();
  return std::max((limit - drivers_share) / 2, limit / 8);
}

int host_core_count() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

}  // namespace chunkrun
