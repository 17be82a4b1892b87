#include <CL/cl_ext.h>
#include <dlfcn.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <chunkrun/core/device.hpp>
#include <chunkrun/core/drivers.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/host_limits.hpp>
#include <chunkrun/core/opencl.hpp>
#include <chunkrun/core/text.hpp>

#include "signal_guard.hpp"

namespace chunkrun {
namespace {

template <class Value>
Value device_value(cl_device_id device, cl_device_info key) {
  Value value{};
  // NOLINTNEXTLINE(bugprone-sizeof-expression): the value may be a handle.
  cl::check(clGetDeviceInfo(device, key, sizeof value, &value, nullptr), "describe a device");
  return value;
}

template <class Query, class Object>
std::string query_text(Query query, Object object, cl_uint key) {
  std::size_t size = 0;
  cl::check(query(object, key, 0, nullptr, &size), "describe a device");
  std::string text(size, '\0');
  cl::check(query(object, key, size, text.data(), nullptr), "describe a device");
  return std::string(trimmed(std::string_view(text).substr(0, text.find('\0'))));
}

DeviceKind kind_of(cl_device_id device) {
  const auto type = device_value<cl_device_type>(device, CL_DEVICE_TYPE);
  if ((type & CL_DEVICE_TYPE_GPU) != 0) return DeviceKind::gpu;
  return (type & CL_DEVICE_TYPE_CPU) != 0 ? DeviceKind::cpu : DeviceKind::other;
}

std::vector<DeviceInfo> of_kind(std::vector<DeviceInfo> devices, DeviceKind kind) {
  std::erase_if(devices, [&](const DeviceInfo& device) { return device.kind != kind; });
  return devices;
}

std::vector<DeviceInfo> by_index(const std::vector<DeviceInfo>& available,
                                 std::string_view selection) {
  std::vector<DeviceInfo> chosen;
  for (const std::string_view part : split(selection, ',')) {
    const std::int64_t index = parse_integer(part).value_or(-1);
    if (index < 0 || index >= std::ssize(available)) {
      throw UsageError(fmt::format(
          "{} is not a device. Choose auto, gpu, cpu, all, or an index from 0 to {} as listed by "
          "'chunkrun devices'.",
          quote(part), available.size() - 1));
    }
    chosen.push_back(available[static_cast<std::size_t>(index)]);
  }
  return chosen;
}

}  // namespace

std::string_view name_of(DeviceKind kind) {
  if (kind == DeviceKind::gpu) return "GPU";
  return kind == DeviceKind::cpu ? "CPU" : "accelerator";
}

DeviceInfo describe_device(cl_device_id id) {
  auto* platform = device_value<cl_platform_id>(id, CL_DEVICE_PLATFORM);
  const std::string extensions = query_text(clGetDeviceInfo, id, CL_DEVICE_EXTENSIONS);
  const auto has = [&](const char* name) { return extensions.find(name) != std::string::npos; };
  constexpr cl_device_fp_config exact = CL_FP_DENORM | CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
  DeviceInfo device{
      .id = id,
      .kind = kind_of(id),
      .name = query_text(clGetDeviceInfo, id, CL_DEVICE_NAME),
      .platform = query_text(clGetPlatformInfo, platform, CL_PLATFORM_NAME),
      .driver = query_text(clGetDeviceInfo, id, CL_DRIVER_VERSION),
      .memory_bytes = device_value<cl_long>(id, CL_DEVICE_GLOBAL_MEM_SIZE),
      .max_buffer_bytes = device_value<cl_long>(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
      .compute_units = device_value<cl_uint>(id, CL_DEVICE_MAX_COMPUTE_UNITS),
      .clock_mhz = device_value<cl_uint>(id, CL_DEVICE_MAX_CLOCK_FREQUENCY),
      .has_float64 = has("cl_khr_fp64"),
      .has_exact_float32 =
          (device_value<cl_device_fp_config>(id, CL_DEVICE_SINGLE_FP_CONFIG) & exact) == exact};
  if (has("cl_nv_device_attribute_query")) {
    device.nvidia_capability =
        10 * device_value<cl_int>(id, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV) +
        device_value<cl_int>(id, CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV);
  }
  return device;
}

std::string cache_key_of(const DeviceInfo& device) {
  return fmt::format("{}\n{}\n{}\n{} units\n", device.platform, device.name, device.driver,
                     device.compute_units);
}

bool are_one_model(const std::vector<DeviceInfo>& devices) {
  return std::all_of(devices.begin(), devices.end(), [&](const DeviceInfo& device) {
    return cache_key_of(device) == cache_key_of(devices.front());
  });
}

std::vector<DeviceInfo> list_devices() {
  const SignalGuard guard;
  // Having no platform, or a platform with no device, is reported as an error.
  cl_uint count = 0;
  if (clGetPlatformIDs(0, nullptr, &count) != CL_SUCCESS || count == 0) return {};
  std::vector<cl_platform_id> platforms(count);
  cl::check(clGetPlatformIDs(count, platforms.data(), nullptr), "list its platforms");

  std::vector<DeviceInfo> devices;
  for (cl_platform_id platform : platforms) {
    if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count) != CL_SUCCESS) continue;
    std::vector<cl_device_id> ids(count);
    cl::check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, ids.data(), nullptr),
              "list its devices");
    for (cl_device_id id : ids) {
      devices.push_back(describe_device(id));
      devices.back().index = static_cast<int>(devices.size()) - 1;
    }
  }
  return devices;
}

std::vector<DeviceInfo> select_devices(const std::vector<DeviceInfo>& available,
                                       std::string_view selection) {
  if (available.empty()) {
    throw UsageError(
        "no OpenCL device was found. Install your GPU's OpenCL driver, or PoCL to run on the CPU "
        "(on Debian: apt install pocl-opencl-icd). PoCL also lists no device if it cannot create "
        "its cache folder, which POCL_CACHE_DIR moves.");
  }
  if (selection == "all") return available;
  std::vector<DeviceInfo> gpus = of_kind(available, DeviceKind::gpu);
  const std::vector<DeviceInfo> cpus = of_kind(available, DeviceKind::cpu);
  if (selection == "auto") {
    if (!gpus.empty()) return gpus;
    return {cpus.empty() ? available.front() : cpus.front()};
  }
  if (selection != "gpu" && selection != "cpu") return by_index(available, selection);
  const std::vector<DeviceInfo>& chosen = selection == "gpu" ? gpus : cpus;
  if (chosen.empty()) {
    throw UsageError(
        fmt::format("OpenCL lists no {} device. 'chunkrun devices' shows those that it does list.",
                    selection == "gpu" ? "GPU" : "CPU"));
  }
  return chosen;
}

NvidiaDriver NvidiaDriver::detect() {
  const std::unique_ptr<void, int (*)(void*)> library(
      dlopen("libnvidia-opencl.so.1", RTLD_LAZY | RTLD_LOCAL), dlclose);
  return {.has_kernel_module = access("/proc/driver/nvidia/version", F_OK) == 0 ||
                               access("/dev/nvidiactl", F_OK) == 0,
          .has_opencl_library = library != nullptr};
}

std::optional<std::string> hidden_gpu_advice(const std::vector<DeviceInfo>& available,
                                             NvidiaDriver driver) {
  const bool listed = std::any_of(available.begin(), available.end(), [](const DeviceInfo& device) {
    return device.nvidia_capability > 0;
  });
  if (listed || !(driver.has_kernel_module || driver.has_opencl_library)) return std::nullopt;
  const std::string problem = "an NVIDIA driver is present, but OpenCL does not list its GPU. ";
  if (!driver.has_opencl_library) {
    return problem +
           "Its library libnvidia-opencl.so.1 is missing: install nvidia-opencl-icd, or start the "
           "container with NVIDIA_DRIVER_CAPABILITIES=compute,utility.";
  }
  return problem +
         "Register it, as root, with 'mkdir -p /etc/OpenCL/vendors && echo libnvidia-opencl.so.1 > "
         "/etc/OpenCL/vendors/nvidia.icd'. Without root, put that file in a folder of your own and "
         "set OCL_ICD_VENDORS to the folder (CUDA's own libOpenCL.so.1 ignores that variable). If "
         "it is registered already, check that nvidia-smi sees the card.";
}

std::int64_t default_device_budget(const DeviceInfo& device) {
  if (device.kind == DeviceKind::cpu) return std::min(device.memory_bytes, host_memory_limit() / 4);
  return device.memory_bytes / 5 * 4;
}

}  // namespace chunkrun
