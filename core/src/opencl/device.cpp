#include <CL/cl_ext.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chunkrun/core/device.hpp>
#include <chunkrun/core/drivers.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/host.hpp>
#include <chunkrun/core/host_limits.hpp>
#include <chunkrun/core/opencl.hpp>
#include <chunkrun/core/shared_library.hpp>
#include <chunkrun/core/text.hpp>
#include <functional>
#include <mutex>

#include "opencl/packaged_driver.hpp"
#include "opencl/signal_guard.hpp"

namespace chunkrun {
namespace {

constexpr const char* nvidia_library = "libnvidia-opencl.so.1";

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

std::string hardware_id_of(cl_device_id id, bool has_uuid, bool is_nvidia) {
  // These come from cl_khr_device_uuid and from NVIDIA, and older headers lack them.
  constexpr cl_device_info uuid_key = 0x106a;
  constexpr std::array<cl_device_info, 3> pci_keys{0x400a, 0x4008, 0x4009};
  std::array<std::uint8_t, 16> uuid{};
  if (has_uuid) clGetDeviceInfo(id, uuid_key, uuid.size(), uuid.data(), nullptr);
  if (uuid != decltype(uuid){}) return fmt::format("{:02x}", fmt::join(uuid, ""));
  if (!is_nvidia) return {};
  std::array<cl_uint, 3> address{};
  for (std::size_t i = 0; i < address.size(); ++i)
    clGetDeviceInfo(id, pci_keys.at(i), sizeof(cl_uint), &address.at(i), nullptr);
  return fmt::format("{:02x}", fmt::join(address, ":"));
}

// Having no platform, or a platform with no device, is reported as an error.
template <class Handle, class List>
std::vector<Handle> listed_by(List list) {
  cl_uint count = 0;
  if (list(0, nullptr, &count) != CL_SUCCESS || count == 0) return {};
  std::vector<Handle> handles(count);
  cl::check(list(count, handles.data(), nullptr), "list its devices");
  return handles;
}

void add_devices(const std::vector<cl_platform_id>& platforms, std::vector<DeviceInfo>& devices) {
  for (cl_platform_id platform : platforms) {
    for (cl_device_id id :
         listed_by<cl_device_id>(std::bind_front(clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL))) {
      if (std::any_of(devices.begin(), devices.end(),
                      [&](const DeviceInfo& known) { return known.id == id; }))
        continue;
      devices.push_back(describe_device(id));
      devices.back().index = static_cast<int>(devices.size()) - 1;
    }
  }
}

// Each object of a driver starts with that driver's table of functions, through which a loader
// passes calls on. So a platform serves even though the loader never listed it.
std::vector<cl_platform_id> unregistered_platforms(const char* library_name) {
  const SharedLibrary library(library_name);
  auto* const find = library.find<void*(const char*)>("clGetExtensionFunctionAddress");
  const auto list = reinterpret_cast<decltype(&clGetPlatformIDs)>(
      find != nullptr ? find("clIcdGetPlatformIDsKHR") : nullptr);
  if (list == nullptr) return {};
  std::vector<cl_platform_id> platforms = listed_by<cl_platform_id>(list);
  // Under version 2 of cl_khr_icd the table starts with a tag, and only a loader can complete it.
  constexpr std::uint64_t version_2_tag = 0x4f50454e434c3331;
  std::erase_if(platforms, [](cl_platform_id platform) {
    return **reinterpret_cast<const std::uint64_t* const*>(platform) == version_2_tag;
  });
  return platforms;
}

// PoCL starts a thread a core, whatever the affinity mask, as it first lists its devices, and
// aborts if it cannot.
void require_threads_for_pocl(const std::vector<cl_platform_id>& platforms) {
  if (note_on_tight_limits().empty()) return;
  const bool has_pocl = std::any_of(platforms.begin(), platforms.end(), [](cl_platform_id id) {
    return is_pocl({.platform = query_text(clGetPlatformInfo, id, CL_PLATFORM_NAME)});
  });
  if (!has_pocl) return;
  const auto chosen = parse_integer(environment_variable("POCL_MAX_PTHREAD_COUNT").value_or(""));
  // A thread counts against the limit for as long as it runs.
  std::mutex gate;
  std::vector<std::jthread> threads;
  const std::lock_guard shut(gate);
  while (std::ssize(threads) < chosen.value_or(sysconf(_SC_NPROCESSORS_ONLN)))
    threads.push_back(start_thread([&] { const std::lock_guard pass(gate); }));
}

// PoCL sets itself up at the first listing, and a second thread would find it half done.
std::mutex& listing_mutex() {
  static std::mutex mutex;
  return mutex;
}

bool has_nvidia_device(const std::vector<DeviceInfo>& devices) {
  return std::any_of(devices.begin(), devices.end(),
                     [](const DeviceInfo& device) { return device.nvidia_capability > 0; });
}

// Null if it lacks nothing.
const char* lack_of(const DeviceInfo& device, DeviceNeeds needs) {
  if (needs.type != ElementType::float64) return nullptr;
  if (!device.has_float64) return "cannot compute in float64";
  return needs.has_totals && !device.has_int64_atomics
             ? "has no 64-bit atomics, which totals over a float64 grid need"
             : nullptr;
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
  device.has_int64_atomics =
      has("cl_khr_int64_base_atomics") && has("cl_khr_int64_extended_atomics");
  device.shares_host_memory = device.kind == DeviceKind::cpu ||
                              device_value<cl_bool>(id, CL_DEVICE_HOST_UNIFIED_MEMORY) != CL_FALSE;
  device.hardware_id = hardware_id_of(id, has("cl_khr_device_uuid"), device.nvidia_capability > 0);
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
  const std::lock_guard lock(listing_mutex());
  const SignalGuard guard;
  std::vector<DeviceInfo> devices;
  add_devices(listed_by<cl_platform_id>(clGetPlatformIDs), devices);
  return devices;
}

std::vector<DeviceInfo> find_devices() {
  const std::lock_guard lock(listing_mutex());
  const SignalGuard guard;
  std::vector<DeviceInfo> devices;
  const auto add = [&](const std::vector<cl_platform_id>& platforms) {
    require_threads_for_pocl(platforms);
    add_devices(platforms, devices);
  };
  add(listed_by<cl_platform_id>(clGetPlatformIDs));
  if (!has_nvidia_device(devices)) add(unregistered_platforms(nvidia_library));
  // Beside another CPU driver, this one would only list the same cores again.
  if (const auto pocl = packaged_driver::find();
      pocl && of_kind(devices, DeviceKind::cpu).empty()) {
    add(unregistered_platforms(pocl->c_str()));
    for (const DeviceInfo& device : of_kind(devices, DeviceKind::cpu))
      packaged_driver::adapt(*pocl, device.id);
  }
  return devices;
}

void require_support(const DeviceInfo& device, DeviceNeeds needs) {
  if (const char* lack = lack_of(device, needs))
    throw UsageError(fmt::format("{} {}. Choose another device.", device.name, lack));
}

std::vector<DeviceInfo> select_devices(const std::vector<DeviceInfo>& available,
                                       std::string_view selection, DeviceNeeds needs) {
  std::vector<DeviceInfo> able = available;
  std::erase_if(able, [&](const DeviceInfo& device) { return lack_of(device, needs) != nullptr; });
  return select_devices(selection == "auto" && !able.empty() ? able : available, selection);
}

std::vector<DeviceInfo> select_devices(const std::vector<DeviceInfo>& available,
                                       std::string_view selection) {
  if (available.empty()) {
    throw UsageError(fmt::format(
        "no OpenCL device was found. Install your GPU's OpenCL driver, or PoCL to run on the CPU "
        "({}on Debian: apt install pocl-opencl-icd). PoCL also lists no device if it cannot create "
        "its cache folder, which POCL_CACHE_DIR moves.{}",
        packaged_driver::remedy(), note_on_tight_limits()));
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
  return {.has_kernel_module = access("/proc/driver/nvidia/version", F_OK) == 0 ||
                               access("/dev/nvidiactl", F_OK) == 0,
          .has_opencl_library = static_cast<bool>(SharedLibrary(nvidia_library))};
}

std::optional<std::string> hidden_gpu_advice(const std::vector<DeviceInfo>& available) {
  return hidden_gpu_advice(available, NvidiaDriver::detect());
}

std::optional<std::string> hidden_gpu_advice(const std::vector<DeviceInfo>& available,
                                             NvidiaDriver driver) {
  if (has_nvidia_device(available) || !(driver.has_kernel_module || driver.has_opencl_library))
    return std::nullopt;
  const std::string problem = "an NVIDIA driver is present, but OpenCL does not list its GPU. ";
  if (!driver.has_opencl_library) {
    return problem +
           "Its library libnvidia-opencl.so.1 is missing: install nvidia-opencl-icd, or start the "
           "container with NVIDIA_DRIVER_CAPABILITIES=compute,utility.";
  }
  return problem +
         "Check that nvidia-smi sees the card, and that CUDA_VISIBLE_DEVICES does not hide it. If "
         "so, register the driver as root with 'mkdir -p /etc/OpenCL/vendors && echo "
         "libnvidia-opencl.so.1 > /etc/OpenCL/vendors/nvidia.icd'.";
}

std::int64_t default_device_budget(const DeviceInfo& device) {
  if (device.kind == DeviceKind::cpu) return std::min(device.memory_bytes, host_memory_limit() / 4);
  const std::int64_t budget = device.memory_bytes / 5 * 4;
  return device.shares_host_memory ? std::min(budget, host_memory_limit() / 4) : budget;
}

std::filesystem::path pocl_cache_folder() {
  if (const auto own = environment_variable("POCL_CACHE_DIR")) return *own;
  const std::filesystem::path home = environment_variable("HOME").value_or("/tmp");
  return std::filesystem::path(
             environment_variable("XDG_CACHE_HOME").value_or((home / ".cache").native())) /
         "pocl" / "kcache";
}

std::string note_on_driver_cache(const DeviceInfo& device) {
  if (!is_pocl(device)) return {};
  return fmt::format(
      " A crash or a full disk may have left empty files in PoCL's cache. Delete the folder {}, "
      "and try again.",
      quote(pocl_cache_folder().string()));
}

}  // namespace chunkrun
