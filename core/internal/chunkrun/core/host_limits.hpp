#pragma once

#include <cstdint>

namespace chunkrun {

/// The bytes that this process may use: the least of physical memory, its cgroup's limit and its
/// Slurm job's.
std::int64_t host_memory_limit();

/// Half of host_memory_limit(), less the drivers' share. That leaves room for a CPU device.
std::int64_t default_host_budget();

/// The cores that this process may run on.
int host_core_count();

}  // namespace chunkrun
