#pragma once

#include <chunkrun/core/device.hpp>
#include <filesystem>
#include <optional>

namespace chunkrun {

DeviceInfo describe_device(cl_device_id id);

/// What must be the same for a program or a measurement to carry over to another process.
std::string cache_key_of(const DeviceInfo& device);

/// Whether they all have one such key, and so one speed and the same bits from exp and its kin.
bool are_one_model(const std::vector<DeviceInfo>& devices);

/// The signs of an NVIDIA driver that can be seen without OpenCL.
struct NvidiaDriver {
  bool has_kernel_module = false;
  bool has_opencl_library = false;

  static NvidiaDriver detect();
};

std::optional<std::string> hidden_gpu_advice(const std::vector<DeviceInfo>& available,
                                             NvidiaDriver driver);

inline bool is_pocl(const DeviceInfo& device) {
  return device.platform == "Portable Computing Language";
}

/// Where PoCL keeps its compiled programs.
std::filesystem::path pocl_cache_folder();

/// A sentence, after a space, for a failure that a damaged cache of the driver's could have caused.
/// Empty if the driver is not known to fail so.
std::string note_on_driver_cache(const DeviceInfo& device);

}  // namespace chunkrun
