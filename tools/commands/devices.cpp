#include <fmt/format.h>

#include <chunkrun/core/host.hpp>
#include <chunkrun/core/quantities.hpp>
#include <iostream>
#include <nlohmann/json.hpp>

#include "arguments/options.hpp"
#include "commands/commands.hpp"
#include "reporting/report.hpp"

namespace chunkrun::tool {
namespace {

struct DevicesCommand {
  bool json = false;

  void describe(Usage& usage);
  int operator()(const std::stop_token& stop) const;
};

void DevicesCommand::describe(Usage& usage) {
  usage.flag("--json", json, "Prints the list as JSON");
  usage.examples = {"chunkrun devices", "chunkrun devices --json"};
}

std::string device_text(const DeviceInfo& device, bool is_default) {
  return fmt::format(
      "{}: {}{}\n"
      "   driver {}, {} compute units, {}, {}\n"
      "   memory {}, largest buffer {}, default budget {}\n",
      device.index, describe(device), is_default ? " [default]" : "", device.driver,
      device.compute_units, device.has_exact_float32 ? "exact float32" : "inexact float32",
      device.has_float64 ? "float64" : "no float64", format_size(device.memory_bytes),
      format_size(device.max_buffer_bytes), format_size(default_device_budget(device)));
}

int DevicesCommand::operator()(const std::stop_token& /*stop*/) const {
  const std::vector<DeviceInfo> available = find_devices();
  const std::optional<std::string> advice = hidden_gpu_advice(available);
  if (advice) warn(*advice);
  const int default_index = select_devices(available, "auto").front().index;
  Json list = Json::array();
  for (const DeviceInfo& device : available) {
    list.push_back(parsed(json_of(device, device.index == default_index)));
    if (!json) std::cout << device_text(device, device.index == default_index);
  }
  if (json) print({{"devices", list}, {"advice", advice ? Json(*advice) : Json()}});
  return 0;
}

}  // namespace

Subcommand devices_subcommand() {
  return make_subcommand<DevicesCommand>("devices", "Lists the OpenCL devices");
}

}  // namespace chunkrun::tool
