#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <chunkrun/core/host.hpp>
#include <chunkrun/core/host_limits.hpp>
#include <chunkrun/core/quantities.hpp>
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

// The least value in the files that version 2 of cgroups, or that controller of version 1, has.
std::int64_t cgroup_limit(const std::filesystem::path& root, std::string_view controller,
                          std::initializer_list<const char*> files, const char* version_1_file) {
  const std::filesystem::path mount = root / "sys/fs/cgroup";
  std::int64_t limit = unlimited;
  std::ifstream memberships(root / "proc/self/cgroup");
  // A line is ID:CONTROLLERS:PATH, and the path may have colons of its own.
  for (std::string id, controllers, group; std::getline(memberships, id, ':') &&
                                           std::getline(memberships, controllers, ':') &&
                                           std::getline(memberships, group);) {
    if (controllers.empty()) {
      for (const char* file : files) limit = std::min(limit, limit_of_group(mount, group, file));
    } else if (contains(split(controllers, ','), controller)) {
      limit = std::min(limit, limit_of_group(mount / controller, group, version_1_file));
    }
  }
  return limit;
}

std::int64_t resource_limit(int resource) {
  rlimit limit{};
  getrlimit(resource, &limit);
  return static_cast<std::int64_t>(std::min<rlim_t>(limit.rlim_cur, unlimited));
}

// Libraries and threads' stacks take address space without taking memory.
std::int64_t address_space_limit() {
  const std::int64_t bytes = std::min(resource_limit(RLIMIT_AS), resource_limit(RLIMIT_DATA));
  return std::max(bytes - gibibyte, bytes / 4);
}

// 0 if the variable is not set.
std::int64_t slurm_number(const char* name) {
  return std::clamp<std::int64_t>(
      parse_integer(environment_variable(name).value_or("")).value_or(0), 0, std::int64_t{1} << 28);
}

std::int64_t slurm_gpu_count() {
  if (const std::int64_t count = slurm_number("SLURM_GPUS_ON_NODE"); count > 0) return count;
  return std::ssize(split(environment_variable("SLURM_JOB_GPUS").value_or("0"), ','));
}

// Slurm counts in MiB, and 0 means the whole node.
std::int64_t slurm_limit() {
  std::int64_t mebibytes = slurm_number("SLURM_MEM_PER_NODE");
  if (mebibytes == 0) {
    mebibytes = slurm_number("SLURM_MEM_PER_CPU") *
                std::max<std::int64_t>(1, slurm_number("SLURM_CPUS_ON_NODE"));
  }
  if (mebibytes == 0) mebibytes = slurm_number("SLURM_MEM_PER_GPU") * slurm_gpu_count();
  return mebibytes == 0 || mebibytes > unlimited / mebibyte ? unlimited : mebibytes * mebibyte;
}

}  // namespace

std::int64_t host_memory_limit(const std::filesystem::path& root) {
  // Past memory.high a process is not killed, but is slowed to a crawl.
  return std::min<std::int64_t>(
      {sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE),
       cgroup_limit(root, "memory", {"memory.max", "memory.high"}, "memory.limit_in_bytes"),
       slurm_limit(), address_space_limit()});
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

std::string note_on_tight_limits() {
  constexpr std::int64_t ample_threads = 4096;
  std::vector<std::string> limits;
  for (const auto& [threads, name] :
       {std::pair{resource_limit(RLIMIT_NPROC), "ulimit -u"},
        {cgroup_limit("/", "pids", {"pids.max"}, "pids.max"), "the cgroup's pids.max"}}) {
    if (threads < ample_threads) limits.push_back(fmt::format("{} threads ({})", threads, name));
  }
  for (const auto& [bytes, name] : {std::pair{resource_limit(RLIMIT_AS), "ulimit -v"},
                                    {resource_limit(RLIMIT_DATA), "ulimit -d"}}) {
    if (bytes < unlimited)
      limits.push_back(fmt::format("{} of address space ({})", format_size(bytes), name));
  }
  if (limits.empty()) return {};
  return fmt::format(" This process is limited to {}, which may be too little. Raise the limit.",
                     fmt::join(limits, " and "));
}

}  // namespace chunkrun
