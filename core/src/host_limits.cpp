#include <fmt/core.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <chunkrun/core/error.hpp>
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

}  // namespace

std::int64_t host_memory_limit() {
  return std::min<std::int64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), cgroup_limit());
}

std::int64_t require_host_memory(Shape shape, ElementType type, std::int64_t count) {
  const double needed = static_cast<double>(shape.rows) * static_cast<double>(shape.cols) *
                        static_cast<double>(size_of(type) * count);
  const std::int64_t limit = host_memory_limit();
  if (needed <= static_cast<double>(limit)) return static_cast<std::int64_t>(needed);
  throw UsageError(
      fmt::format("the grids of {} take {:.4g} GiB in {}, and must fit in host memory, of which "
                  "this process may use {}.",
                  format_shape(shape), needed / gibibyte, name_of(type), format_size(limit)));
}

int host_core_count() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

}  // namespace chunkrun
