#pragma once

#include <chunkrun/core/error.hpp>
#include <cstdint>
#include <filesystem>
#include <string>
#include <system_error>
#include <thread>

namespace chunkrun {

/// The bytes that this process may use: the least of physical memory, and the limits of its cgroup,
/// its Slurm job and its address space. `root` is where /proc and /sys are.
std::int64_t host_memory_limit(const std::filesystem::path& root = "/");

/// Half of host_memory_limit(), less the drivers' share. That leaves room for a CPU device.
std::int64_t default_host_budget();

/// The cores that this process may run on.
int host_core_count();

/// A sentence, after a space, that names any limit on threads or address space which is low enough
/// to make a driver or chunkrun fail. Empty if there is none.
std::string note_on_tight_limits();

/// Throws an Error that names those limits, if the system has no thread to give.
template <class Work>
std::jthread start_thread(Work work) try {
  return std::jthread(std::move(work));
} catch (const std::system_error& error) {
  throw Error("cannot start a thread: " + error.code().message() + "." + note_on_tight_limits());
}

}  // namespace chunkrun
