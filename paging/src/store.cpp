#include "store.hpp"

#include <fmt/core.h>

#include <chunkrun/core/error.hpp>
#include <chunkrun/core/host_limits.hpp>
#include <chunkrun/core/planner.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/core/units.hpp>

namespace chunkrun {
namespace {

// /tmp is often in memory, where spilling would gain nothing.
std::filesystem::path default_scratch() {
  const char* folder =
      std::getenv("TMPDIR");  // NOLINT(concurrency-mt-unsafe): nothing here sets any.
  return folder != nullptr && *folder != '\0' ? folder : "/var/tmp";
}

ManagerOptions with_defaults(ManagerOptions options) {
  if (std::error_code error;
      options.scratch && !std::filesystem::is_directory(*options.scratch, error)) {
    throw UsageError(
        fmt::format("the scratch folder {} does not exist.", quote(options.scratch->string())));
  }
  if (options.contexts.empty()) {
    if (options.devices.empty()) options.devices = select_devices(list_devices(), "auto");
    for (const DeviceInfo& device : options.devices) {
      // PoCL has the same kind of cache, and would compile each program twice to fill ours.
      const bool keeps_own = device.platform == "Portable Computing Language";
      options.contexts.push_back(
          std::make_shared<Context>(device, keeps_own ? DiskCache() : options.cache));
    }
  }
  options.devices.clear();
  for (const auto& context : options.contexts) options.devices.push_back(context->device());
  if (!options.host_memory) options.host_memory = default_host_budget();
  if (!options.scratch) options.scratch = default_scratch();
  return options;
}

std::int64_t default_share(const DeviceInfo& device, const std::vector<DeviceInfo>& all) {
  return default_device_budget(device) /
         std::count_if(all.begin(), all.end(), [&](const DeviceInfo& other) {
           return other.id == device.id ||
                  (other.kind == DeviceKind::cpu && device.kind == DeviceKind::cpu);
         });
}

}  // namespace

Store::Store(ManagerOptions options) : options_(with_defaults(std::move(options))) {
  const Timeline timeline(options_.on_span);
  host_.emplace(failure_, timeline, options_, devices_);
  const std::optional<std::int64_t> asked = options_.device_memory;
  for (const auto& context : options_.contexts) {
    const DeviceInfo& device = context->device();
    std::int64_t budget = asked.value_or(default_share(device, options_.devices));
    if (budget > device.memory_bytes) {
      budget = default_share(device, options_.devices);
      warn(fmt::format("{} has only {}, so its budget is now {}.", device.name,
                       format_size(device.memory_bytes), format_size(budget)));
    }
    devices_.emplace_back(failure_, timeline, *context, devices_.size(), *host_, budget,
                          options_.transfer);
    options_.device_memory = std::min(budget, options_.device_memory.value_or(budget));
  }
}

// Lanes wait on one another, so none may go while another has work.
Store::~Store() {
  barrier();
}

void Store::warn(const std::string& message) const {
  if (options_.on_warning) options_.on_warning(message);
}

TileRef Store::make_tile(const GridState& grid, std::size_t index) {
  auto tile = std::make_unique<Tile>(Tile{.box = grid.tiling.box(index),
                                          .cell_bytes = size_of(grid.type),
                                          .slot_bytes = slot_bytes(grid.tiling, grid.type)});
  host_->note_new_tile();
  return {tile.release(), [this](Tile* dropped) {
            const std::unique_ptr<Tile> owned(dropped);
            for (DeviceTier& device : devices_) device.forget(*owned);
            host_->forget(*owned);
          }};
}

void Store::populate(GridState& grid, const std::shared_ptr<TileSource>& source,
                     std::uint64_t bits) {
  grid.tiles.clear();
  for (std::size_t index = 0; index < grid.tiling.size(); ++index) {
    Tile& tile = *grid.tiles.emplace_back(make_tile(grid, index));
    tile.source = source;
    if (!source) tile.uniform = bits;
  }
}

DeviceTier& Store::device_for(const GridState& grid, std::size_t index) {
  const std::size_t own = index * devices_.size() / grid.tiles.size();
  for (std::size_t i = 0; i < devices_.size(); ++i) {
    DeviceTier& device = devices_[(own + i) % devices_.size()];
    if (device.holds(*grid.tiles[index])) return device;
  }
  return devices_[own];
}

void Store::move_to_host(GridState& grid) {
  perform([&] {
    for (const TileRef& tile : grid.tiles) {
      if (!host_->is_uniform(*tile)) host_->fetch(*tile);
      for (DeviceTier& device : devices_) device.release(*tile);
    }
  });
}

void Store::prefetch(GridState& grid) {
  const std::int64_t slot = slot_bytes(grid.tiling, grid.type);
  perform([&] {
    for (DeviceTier& device : devices_)
      device.reserve_slots(slot, ceil_div(std::ssize(grid.tiles), std::ssize(devices_)), 0);
    for (std::size_t index = 0; index < grid.tiles.size(); ++index) {
      Tile& tile = *grid.tiles[index];
      DeviceTier& device = device_for(grid, index);
      if (!device.holds(tile) && device.has_free_slot(slot) && !host_->is_uniform(tile))
        device.fetch(tile);
    }
  });
}

void Store::perform(const std::function<void()>& submit_tasks) {
  try {
    submit_tasks();
  } catch (...) {
    failure_.record(std::current_exception());
  }
  barrier();
  failure_.rethrow();
}

void Store::barrier() {
  Tickets markers;
  for (DeviceTier& device : devices_) device.mark(markers);
  host_->mark(markers);
  markers.wait();
}

void Store::check(const std::stop_token& stop) const {
  failure_.rethrow();
  if (stop.stop_requested()) throw Cancelled();
}

Statistics Store::statistics() const {
  Statistics result = host_->statistics();
  for (const DeviceTier& device : devices_) result.devices.push_back(device.statistics());
  return result;
}

void require_alike(const std::vector<GridState*>& grids, ElementType type) {
  for (const GridState* grid : grids) {
    if (grid->tiling == grids.front()->tiling && grid->type == type) continue;
    throw UsageError(fmt::format("the grids must all be {} {}, but one is {} {}.",
                                 format_shape(grids.front()->tiling.grid()), name_of(type),
                                 format_shape(grid->tiling.grid()), name_of(grid->type)));
  }
}

void require_real(ElementType type) {
  if (type == ElementType::float32 || type == ElementType::float64) return;
  throw UsageError(
      fmt::format("devices work on float32 and float64, and not on {}.", name_of(type)));
}

}  // namespace chunkrun
