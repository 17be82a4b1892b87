#include <catch2/catch.hpp>
#include <chunkrun/core/device.hpp>
#include <chunkrun/core/drivers.hpp>

#include "support/errors.hpp"

namespace chunkrun::test::core_device {
namespace {

using Catch::Contains;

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

}  // namespace chunkrun::test::core_device
