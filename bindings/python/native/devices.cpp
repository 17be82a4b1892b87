#include "devices.hpp"

#include <chunkrun/core/quantities.hpp>

#include "module.hpp"

namespace chunkrun::python {

DeviceKeywords::DeviceKeywords(const Keywords& keywords, const Call& call)
    : selection(keywords.text("devices").value_or("auto")),
      device_memory(keywords.text("device_memory")),
      options{.host_memory = keywords.host_memory(),
              .scratch = keywords.text("scratch"),
              .cache = DiskCache(DiskCache::default_folder()),
              .tile = keywords.parsed("tile", parse_shape),
              .on_warning = call.on_warning()} {}

std::vector<DeviceInfo> Devices::chosen_by(const DeviceKeywords& keywords,
                                           const std::function<DeviceNeeds()>& needs) {
  std::unique_lock lock(mutex_);
  if (choices_.contains(keywords.selection)) return choices_.at(keywords.selection);
  lock.unlock();
  bool depends_on_work = false;
  const auto ask = [&] {
    depends_on_work = true;
    return needs ? needs() : DeviceNeeds{};
  };
  std::vector<DeviceInfo> chosen =
      choose_devices(available_, keywords.selection, ask, keywords.options.on_warning);
  lock.lock();
  if (!depends_on_work) choices_[keywords.selection] = chosen;
  return chosen;
}

ManagerOptions Devices::manager_options(const DeviceKeywords& keywords,
                                        const std::function<DeviceNeeds()>& needs) {
  ManagerOptions options = keywords.options;
  options.host_memory = options.host_memory.value_or(usual_host_budget_);
  options.devices = chosen_by(keywords, needs);
  if (const auto& text = keywords.device_memory) {
    options.device_memory = Keywords::for_keyword(
        "device_memory", [&] { return parse_device_budget(*text, options.devices); });
  }
  std::vector<int> indices;
  for (const DeviceInfo& device : options.devices) indices.push_back(device.index);
  const std::lock_guard lock(mutex_);
  auto& contexts = contexts_[indices];
  if (contexts.empty())
    contexts =
        ChunkManager({.devices = options.devices, .cache = options.cache}).options().contexts;
  options.devices.clear();
  options.contexts = contexts;
  return options;
}

void bind_devices(nb::module_& module) {
  module.def("find_room_for_driver_cache", find_room_for_driver_cache);
  nb::class_<Owned<Devices>>(module, "Devices")
      .def(
          "__init__", [](Owned<Devices>* self) { new (self) Owned(std::make_unique<Devices>()); },
          WithoutGil())
      .def("describe", [](const Owned<Devices>& self, const Call& call) {
        const std::vector<DeviceInfo>& available = self->available();
        const int first = choose_devices(available, "auto", nullptr, call.on_warning())[0].index;
        std::vector<std::string> described;
        described.reserve(available.size());
        for (const DeviceInfo& device : available)
          described.push_back(json_of(device, device.index == first));
        return described;
      });
}

}  // namespace chunkrun::python
