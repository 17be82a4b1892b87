#pragma once

#include <CL/cl.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace chunkrun {

enum class DeviceKind { gpu, cpu, other };

std::string_view name_of(DeviceKind kind);

/// What OpenCL reports of one device.
struct DeviceInfo {
  cl_device_id id = nullptr;
  int index = 0;  ///< Its place in list_devices().
  DeviceKind kind = DeviceKind::other;
  std::string name;
  std::string platform;
  std::string driver;
  std::int64_t memory_bytes = 0;
  std::int64_t max_buffer_bytes = 0;
  std::int64_t compute_units = 0;
  std::int64_t clock_mhz = 0;
  bool has_float64 = false;
  /// Whether float32 has denormals and correctly rounded division and square root.
  bool has_exact_float32 = false;
  /// NVIDIA's compute capability times ten, or 0 on any other driver.
  int nvidia_capability = 0;
};

/// Every device of every platform. The program's signal handlers are left as they were.
std::vector<DeviceInfo> list_devices();

/// Picks from `available` by `auto`, `gpu`, `cpu`, `all`, or indices such as `0,1`.
/// Throws UsageError if that leaves no device.
std::vector<DeviceInfo> select_devices(const std::vector<DeviceInfo>& available,
                                       std::string_view selection);

/// 80% of a GPU's memory, which leaves the driver its share, or a quarter of the host's for a CPU.
std::int64_t default_device_budget(const DeviceInfo& device);

}  // namespace chunkrun
