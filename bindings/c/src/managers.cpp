#include <fmt/format.h>

#include <chunkrun/api/choices.hpp>

#include "mpi_plugin.hpp"
#include "objects.hpp"
#include "options.hpp"

using namespace chunkrun;
using namespace chunkrun::c;

namespace {

template <class Device>
const Device& device_at(const std::vector<Device>& devices, std::size_t index) {
  if (index < devices.size()) return devices[index];
  throw UsageError(fmt::format("there is no device {}. They count from 0, and their number is {}.",
                               index, devices.size()));
}

}  // namespace

ManagerOptions chunkrun::c::manager_options(const Options& options,
                                            const std::function<DeviceNeeds()>& needs) {
  ManagerOptions manager = options.job.manager;
  manager.on_warning = warner_of(options);
  if (options.communicator) manager.ranks = ranks_of(*options.communicator);
  try {
    manager.devices = choose_devices(find_devices(), options.devices, needs, manager.on_warning);
    if (manager.ranks) manager.devices = own_devices(*manager.ranks, manager.devices);
    if (options.device_memory)
      manager.device_memory = parse_device_budget(*options.device_memory, manager.devices);
  } catch (...) {
    // It may be only this node that lacks the device.
    if (manager.ranks) std::rethrow_exception(abandon(*manager.ranks, std::current_exception()));
    throw;
  }
  return manager;
}

chunkrun_status chunkrun_device_count(size_t* count) {
  return guarded([&] {
    std::size_t& found = cleared(count);
    found = find_devices().size();
  });
}

chunkrun_status chunkrun_device_describe(size_t index, chunkrun_device* device) {
  return guarded([&] {
    chunkrun_device& described = cleared(device);
    const DeviceInfo info = device_at(find_devices(), index);
    const chunkrun_names texts = lend({info.name, std::string(name_of(info.kind))});
    described = {texts.names[0], texts.names[1], info.memory_bytes, info.has_float64};
  });
}

chunkrun_status chunkrun_manager_create(const chunkrun_options* options,
                                        chunkrun_manager** manager) {
  return guarded([&] {
    chunkrun_manager*& made = cleared(manager);
    made = static_cast<chunkrun_manager*>(add_handle(
        Kind::manager,
        std::make_shared<ChunkManager>(manager_options(options_for(for_manager, options)))));
  });
}

chunkrun_status chunkrun_manager_free(chunkrun_manager* manager) {
  return guarded([&] { free_handle(Kind::manager, manager); });
}

chunkrun_status chunkrun_manager_wait(chunkrun_manager* manager) {
  return guarded([&] { manager_of(manager)->barrier().get(); });
}

chunkrun_status chunkrun_manager_statistics(chunkrun_manager* manager, size_t device,
                                            chunkrun_statistics* statistics) {
  return guarded([&] {
    chunkrun_statistics& counts = cleared(statistics);
    const Statistics all = manager_of(manager)->statistics().get();
    const DeviceStatistics& one = device_at(all.devices, device);
    counts = {.ranks = all.ranks,
              .devices = std::ssize(all.devices),
              .host_budget_bytes = all.host_budget_bytes,
              .host_peak_bytes = all.host_peak_bytes,
              .bytes_spilled = all.bytes_spilled,
              .halo_bytes = all.halo_bytes,
              .device_budget_bytes = one.budget_bytes,
              .device_peak_bytes = one.peak_bytes,
              .bytes_up = one.bytes_up,
              .bytes_down = one.bytes_down,
              .evictions = one.evictions,
              .launches = one.launches};
  });
}
