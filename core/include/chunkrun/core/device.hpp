#pragma once

#include <CL/cl.h>

#include <chunkrun/core/element_type.hpp>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace chunkrun {

enum class DeviceKind { gpu, cpu, other };

std::string_view name_of(DeviceKind kind);

/// What OpenCL reports of one device.
struct DeviceInfo {
  cl_device_id id = nullptr;
  int index = 0;  ///< Its place in list_devices() and find_devices().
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
  bool has_int64_atomics = false;
  /// Whether its memory is the host's, as with a CPU or a GPU that is built into one.
  bool shares_host_memory = false;
  /// Its UUID or PCI address, which is the same in every process. Empty if the driver gives
  /// neither.
  std::string hardware_id;
};

/// Every device of every platform. The program's signal handlers are left as they were.
std::vector<DeviceInfo> list_devices();

/// The same, followed by the GPUs of an NVIDIA driver that is installed but has no ICD file, as in
/// most containers. It needs no root, works with any ICD loader, and changes no environment.
/// In the Python package, the driver of its extra `cpu` comes last if no other runs on the CPU.
std::vector<DeviceInfo> find_devices();

/// PoCL offers no device at all if it cannot write its cache, as under a read-only home folder.
/// This then sets POCL_CACHE_DIR to a private temporary folder. Call it before any thread starts.
void find_room_for_driver_cache();

/// What a piece of work asks of a device.
struct DeviceNeeds {
  ElementType type = ElementType::float32;
  /// Whether it reduces a grid, as a stop test or a summary does.
  bool has_totals = false;
};

/// Throws a UsageError that says what the device lacks, if anything.
void require_support(const DeviceInfo& device, DeviceNeeds needs);

/// Picks from `available` by `auto`, `gpu`, `cpu`, `all`, or indices such as `0,1`.
/// Throws UsageError if that leaves no device.
std::vector<DeviceInfo> select_devices(const std::vector<DeviceInfo>& available,
                                       std::string_view selection);
/// The same, but `auto` passes over devices that lack what is needed, unless all do.
std::vector<DeviceInfo> select_devices(const std::vector<DeviceInfo>& available,
                                       std::string_view selection, DeviceNeeds needs);

/// 80% of a GPU's memory, which leaves the driver its share, or a quarter of the host's for a
/// device that shares that.
std::int64_t default_device_budget(const DeviceInfo& device);

}  // namespace chunkrun
