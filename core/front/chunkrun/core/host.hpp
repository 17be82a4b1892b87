#pragma once

#include <chunkrun/core/device.hpp>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace chunkrun {

inline std::optional<std::string_view> environment_variable(const char* name) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): variables are set only before the first thread starts.
  const char* text = std::getenv(name);
  return text == nullptr ? std::nullopt : std::optional<std::string_view>(text);
}

/// The bytes that this process may use: the least of physical memory, and the limits of its cgroup,
/// its Slurm job and its address space. `root` is where /proc and /sys are.
std::int64_t host_memory_limit(const std::filesystem::path& root = "/");

/// Half of host_memory_limit(), less the drivers' share. That leaves room for a CPU device.
std::int64_t default_host_budget();

/// A sentence, after a space, that names any limit on threads or address space which is low enough
/// to make a driver or chunkrun fail. Empty if there is none.
std::string note_on_tight_limits();

/// A message with the remedy, if an NVIDIA driver is present but none of `available` is its device.
std::optional<std::string> hidden_gpu_advice(const std::vector<DeviceInfo>& available);

}  // namespace chunkrun
