#include <chunkrun/core/device.hpp>
#include <chunkrun/core/drivers.hpp>
#include <chunkrun/core/host_limits.hpp>

#include "support/catch.hpp"
#include "support/errors.hpp"

namespace chunkrun::test::core_device {
namespace {

std::vector<DeviceInfo> machine_with(const std::vector<DeviceKind>& kinds) {
  std::vector<DeviceInfo> devices;
  devices.reserve(kinds.size());
  for (const DeviceKind kind : kinds)
    devices.push_back({.index = static_cast<int>(devices.size()), .kind = kind});
  return devices;
}

std::vector<int> selected(const std::vector<DeviceInfo>& devices, std::string_view selection) {
  std::vector<int> indices;
  for (const DeviceInfo& device : select_devices(devices, selection))
    indices.push_back(device.index);
  return indices;
}

}  // namespace

TEST_CASE("auto takes the GPUs, else the CPU", "[core]") {
  const auto mixed = machine_with({DeviceKind::cpu, DeviceKind::gpu, DeviceKind::gpu});
  CHECK(selected(mixed, "auto") == std::vector{1, 2});
  CHECK(selected(mixed, "cpu") == std::vector{0});
  CHECK(selected(mixed, "all") == std::vector{0, 1, 2});
  CHECK(selected(mixed, "2,0,2") == std::vector{2, 0, 2});
  CHECK(selected(machine_with({DeviceKind::other, DeviceKind::cpu}), "auto") == std::vector{1});
}

TEST_CASE("a selection that leaves no device is refused", "[core]") {
  const auto cpu_only = machine_with({DeviceKind::cpu});
  CHECK_THAT(message_of([&] { select_devices(cpu_only, "gpu"); }), Contains("no GPU"));
  CHECK_THAT(message_of([&] { select_devices(cpu_only, "1"); }), Contains("from 0 to 0"));
  CHECK_THAT(message_of([&] { select_devices({}, "auto"); }), Contains("pocl-opencl-icd"));
}

TEST_CASE("an NVIDIA driver that OpenCL does not list gets the remedy that fits", "[core]") {
  std::vector<DeviceInfo> devices = machine_with({DeviceKind::cpu});
  CHECK_FALSE(hidden_gpu_advice(devices, {false, false}));
  CHECK_THAT(hidden_gpu_advice(devices, {true, true}).value(), Contains("nvidia.icd"));
  CHECK_THAT(hidden_gpu_advice(devices, {true, false}).value(), Contains("is missing"));
  devices.push_back({.kind = DeviceKind::gpu, .nvidia_capability = 90});
  CHECK_FALSE(hidden_gpu_advice(devices, {true, true}));
}

TEST_CASE("auto passes over a device that cannot run the job, and a choice of it is refused",
          "[core]") {
  std::vector<DeviceInfo> devices =
      machine_with({DeviceKind::gpu, DeviceKind::gpu, DeviceKind::cpu});
  devices[1].has_float64 = devices[2].has_float64 = devices[2].has_int64_atomics = true;
  const auto first_for = [&](DeviceNeeds needs) {
    return select_devices(devices, "auto", needs).front().index;
  };
  CHECK(first_for({ElementType::float32, true}) == 0);
  CHECK(first_for({ElementType::float64, false}) == 1);
  CHECK(first_for({ElementType::float64, true}) == 2);
  CHECK_THAT(message_of([&] { require_support(devices[0], {ElementType::float64}); }),
             Contains("cannot compute in float64"));
  CHECK_THAT(message_of([&] {
               require_support(devices[1], {ElementType::float64, true});
             }),
             Contains("no 64-bit atomics"));
}

TEST_CASE("a GPU that shares the host's memory takes a CPU's share of it", "[core]") {
  DeviceInfo gpu{.kind = DeviceKind::gpu, .memory_bytes = 5 * host_memory_limit()};
  CHECK(default_device_budget(gpu) == 4 * host_memory_limit());
  gpu.shares_host_memory = true;
  CHECK(default_device_budget(gpu) == host_memory_limit() / 4);
}

}  // namespace chunkrun::test::core_device
