#include "store/store.hpp"

#include <fmt/format.h>

#include <chunkrun/core/drivers.hpp>
#include <chunkrun/core/environment.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/host_limits.hpp>
#include <chunkrun/core/quantities.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/core/warnings.hpp>
#include <chunkrun/paging/host_budget.hpp>
#include "plan/planner.hpp"

#include "passes/lending.hpp"

namespace chunkrun {
namespace {

// /tmp is often in memory, where spilling would gain nothing.
std::filesystem::path default_scratch() {
  const std::string_view folder = environment_variable("TMPDIR").value_or("");
  return folder.empty() ? "/var/tmp" : folder;
}

ManagerOptions with_defaults(ManagerOptions options) {
  if (std::error_code error;
      options.scratch && !std::filesystem::is_directory(*options.scratch, error)) {
    throw UsageError(
        fmt::format("the scratch folder {} does not exist.", quote(options.scratch->string())));
  }
  if (options.ranks && options.ranks->count() == 1) options.ranks = nullptr;
  if (options.contexts.empty()) {
    if (options.devices.empty()) {
      options.devices = select_devices(find_devices(), "auto");
      if (options.ranks) options.devices = options.ranks->own_devices(options.devices);
    }
    for (const DeviceInfo& device : options.devices) {
      // PoCL has the same kind of cache, and would compile each program twice to fill ours.
      options.contexts.push_back(
          std::make_shared<Context>(device, is_pocl(device) ? DiskCache() : options.cache));
    }
  }
  options.devices.clear();
  for (const auto& context : options.contexts) options.devices.push_back(context->device());
  options.on_warning = once_each(std::move(options.on_warning));
  options.host_memory = host_budget_of(options);
  if (!options.scratch) options.scratch = default_scratch();
  return options;
}

std::vector<std::int64_t> count_sharers(const std::vector<DeviceInfo>& all) {
  std::vector<std::int64_t> counts;
  counts.reserve(all.size());
  for (const DeviceInfo& device : all) {
    counts.push_back(std::count_if(all.begin(), all.end(), [&](const DeviceInfo& other) {
      return other.id == device.id || (other.shares_host_memory && device.shares_host_memory);
    }));
  }
  return counts;
}

}  // namespace

std::int64_t host_budget_of(const ManagerOptions& options) {
  if (options.host_memory) return *options.host_memory;
  return default_host_budget() / (options.ranks ? options.ranks->place().local_count : 1);
}

Store::Store(ManagerOptions options)
    : options_(with_defaults(std::move(options))), failure_([this] {
        if (options_.ranks) options_.ranks->interrupt();
      }) {
  const Timeline timeline(options_.on_span);
  host_.emplace(failure_, timeline, options_, devices_);
  if (options_.ranks) peers_ = std::make_unique<Peers>(*this, failure_, timeline);
  const std::vector<std::int64_t> sharers =
      peers_ ? peers_->count_sharers() : count_sharers(options_.devices);
  const std::optional<std::int64_t> asked = options_.device_memory;
  for (const auto& context : options_.contexts) {
    const DeviceInfo& device = context->device();
    const std::int64_t share = default_device_budget(device) / sharers[devices_.size()];
    std::int64_t budget = asked.value_or(share);
    if (budget > device.memory_bytes) {
      budget = share;
      warn(fmt::format("{} has only {}, so its budget is now {}.", device.name,
                       format_size(device.memory_bytes), format_size(budget)));
    }
    devices_.emplace_back(failure_, timeline, *context, devices_.size(), *host_, budget,
                          options_.transfer);
    options_.device_memory = std::min(budget, options_.device_memory.value_or(budget));
  }
  means_ = {*options_.host_memory, *options_.device_memory, std::ssize(devices_)};
  if (!peers_) return;
  Ranks& ranks = peers_->ranks();
  means_ = {ranks.least(means_.host_budget), ranks.least(means_.device_budget),
            ranks.least(means_.device_count) * ranks.count()};
  if (!ranks.are_alike(cache_key_of(options_.devices.front())) && peers_->is_first()) {
    warn(
        "the ranks' devices are of different models. The slowest sets the pace, and the last bits "
        "of exp, sin and their kin depend on which one computes a cell.");
  }
  peers_->pass_warnings();
}

// Lanes wait on one another, so none may go while another has work.
Store::~Store() {
  barrier();
}

void Store::warn(const std::string& message) const {
  if (peers_ && !peers_->is_first()) return peers_->note_warning(message);
  options_.on_warning(message);
}

void Store::warn_once_for_all(const std::string& message) const {
  if (!peers_ || peers_->is_first()) warn(message);
}

void Store::warn_if_scratch_is_memory() {
  if (!host_->scratch().is_open_in_memory()) return;
  warn(
      fmt::format("the scratch folder {} is in memory (tmpfs), so the tiles that spill there are "
                  "on top of the host's budget. Give --scratch a folder on a disk.",
                  quote(options_.scratch->string())));
}

void Store::require_same_call(const std::string& name, const std::string& arguments) {
  if (!peers_ || peers_->ranks().are_alike(name + arguments)) return;
  throw UsageError(
      fmt::format("the ranks did not all call {} with the same grids and arguments. Every rank "
                  "must make the same call, with the same box or value.",
                  name));
}

std::pair<std::size_t, std::size_t> Store::own_tiles(const Tiling& tiling) const {
  return peers_ ? peers_->band_of(tiling, peers_->ranks().rank())
                : std::pair<std::size_t, std::size_t>(0, tiling.size());
}

TileRef Store::if_elsewhere(const Tiling& tiling, std::size_t index) const {
  const auto [first, end] = own_tiles(tiling);
  return index < first || index >= end ? peers_->elsewhere() : nullptr;
}

void Store::call(const std::function<void(Store&)>& work) {
  const auto checked = [&] {
    check({});
    work(*this);
  };
  if (!peers_) return checked();
  try {
    peers_->ranks().together(checked);
  } catch (...) {
    failure_.explain(std::current_exception());
    throw;
  }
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
  const auto [first, end] = own_tiles(grid.tiling);
  const std::size_t own = (index - first) * devices_.size() / (end - first);
  for (std::size_t i = 0; i < devices_.size(); ++i) {
    DeviceTier& device = devices_[(own + i) % devices_.size()];
    if (device.holds(*grid.tiles[index])) return device;
  }
  return devices_[own];
}

void Store::move_to_host(GridState& grid) {
  perform([&] {
    for (auto [index, end] = own_tiles(grid.tiling); index < end; ++index) {
      Tile& tile = *grid.tiles[index];
      // Reading a tile into a full host would only push another one out, perhaps to the disk.
      if (host_->has_room(tile.slot_bytes) && !host_->is_uniform(tile)) host_->fetch(tile);
      for (DeviceTier& device : devices_) device.release(tile);
    }
  });
}

void Store::prefetch(GridState& grid) {
  const std::int64_t slot = slot_bytes(grid.tiling, grid.type);
  const auto [own_first, own_end] = own_tiles(grid.tiling);
  const auto count = static_cast<std::int64_t>(own_end - own_first);
  for (DeviceTier& device : devices_)
    reserve_free_slots(*this, device, slot, ceil_div(count, std::ssize(devices_)), 0);
  perform([&, first = own_first, end = own_end] {
    for (std::size_t index = first; index < end; ++index) {
      Tile& tile = *grid.tiles[index];
      DeviceTier& device = device_for(grid, index);
      if (!device.holds(tile) && device.has_free_slot(slot) && !host_->is_uniform(tile))
        device.fetch(tile);
    }
  });
}

void Store::perform(const std::function<void()>& submit_tasks) {
  // A call that any rank refuses must change nothing on the others.
  if (peers_) peers_->ranks().meet();
  is_performing_ = true;
  try {
    submit_tasks();
  } catch (...) {
    failure_.record(std::current_exception());
  }
  is_performing_ = false;
  barrier();
  failure_.rethrow();
  warn_if_scratch_is_memory();
}

void Store::barrier() {
  Tickets markers;
  for (DeviceTier& device : devices_) device.mark(markers);
  host_->mark(markers);
  if (peers_) peers_->mark(markers);
  markers.wait();
}

void Store::check(const std::stop_token& stop) const {
  failure_.rethrow();
  if (stop.stop_requested()) throw Cancelled();
  if (peers_ && is_performing_) peers_->ranks().check();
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
