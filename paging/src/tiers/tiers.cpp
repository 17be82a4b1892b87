#include "tiers/tiers.hpp"

#include <set>

namespace chunkrun {

void Tiers::add_device(const Timeline& timeline, Context& context, std::int64_t budget,
                       Transfer transfer) {
  devices_.emplace_back(failure_, timeline, context, devices_.size(), budget, transfer,
                        [this](Tile& tile) {
                          if (!tile.is_backed() && !host_.holds(tile)) on_host(tile);
                        });
}

TileRef Tiers::make_tile(const GridState& grid, std::size_t index,
                         std::optional<ElementType> type) {
  const CellLayout cell{type.value_or(grid.cell.type), grid.cell.depth};
  auto tile = std::make_unique<Tile>(Tile{.box = grid.tiling.box(index),
                                          .type = cell.type,
                                          .cell_bytes = cell.bytes(),
                                          .slot_bytes = slot_bytes(grid.tiling, cell)});
  host_.note_new_tile();
  return {tile.release(), [this](Tile* dropped) {
            const std::unique_ptr<Tile> owned(dropped);
            for (DeviceTier& device : devices_) device.forget(*owned);
            host_.forget(*owned);
          }};
}

void Tiers::populate(GridState& grid, const std::shared_ptr<TileSource>& source,
                     std::uint64_t bits) {
  grid.tiles.clear();
  grid.loss.reset();
  for (std::size_t index = 0; index < grid.tiling.size(); ++index) {
    Tile& tile = *grid.tiles.emplace_back(make_tile(grid, index));
    tile.source = source;
    if (!source) tile.uniform = bits;
  }
}

Tiers::Pin Tiers::on_host(Tile& tile) {
  if (std::optional<Pin> pin = host_.find(tile)) return std::move(*pin);
  for (DeviceTier& device : devices_) {
    if (device.holds(tile))
      return host_.adopt(tile,
                         device.download(tile, [&] { return host_.allocate(tile.slot_bytes); }));
  }
  return host_.load(tile);
}

BlockRef Tiers::host_block(Tile& tile) {
  for (DeviceTier& device : devices_) {
    if (device.is_shared() && device.holds(tile)) return device.find(tile).value().shared_block();
  }
  return on_host(tile).shared_block();
}

std::optional<Tiers::Pin> Tiers::on_device(DeviceTier& device, Tile& tile) {
  if (std::optional<Pin> pin = device.find(tile)) return pin;
  if (!device.make_room()) return std::nullopt;
  return device.upload(tile, on_host(tile).shared_block());
}

std::optional<Tiers::Pin> Tiers::place(DeviceTier& device, Tile& tile) {
  if (!device.make_room()) return std::nullopt;
  return device.insert(tile, device.is_shared() ? host_.allocate(tile.slot_bytes) : nullptr);
}

void Tiers::drop_spoiled() {
  for (DeviceTier& device : devices_) device.drop_spoiled();
  host_.drop_spoiled();
}

bool Tiers::has_cells(const Tile& tile) const {
  if (tile.spilled) return !tile.spilled->writer.is_spoiled();
  return tile.is_common() || host_.holds(tile) || hold(tile);
}

void Tiers::mark(Tickets& tickets) {
  for (DeviceTier& device : devices_) device.mark(tickets);
  host_.mark(tickets);
}

Statistics Tiers::statistics() const {
  Statistics result = host_.statistics();
  for (const DeviceTier& device : devices_) result.devices.push_back(device.statistics());
  return result;
}

bool Tiers::hold(const Tile& tile) const {
  return std::any_of(devices_.begin(), devices_.end(),
                     [&](const DeviceTier& device) { return device.holds(tile); });
}

std::int64_t Tiers::borrowed_bytes() const {
  std::int64_t bytes = 0;
  for (const DeviceTier& device : devices_) bytes += device.borrowed_bytes();
  return bytes;
}

void Tiers::give_back(const Memory& memory) {
  for (DeviceTier& device : devices_) device.evict_from(memory);
}

std::int64_t Tiers::largest_slab() const {
  std::int64_t bytes = INT64_MAX;
  for (const DeviceTier& device : devices_)
    bytes = std::min(bytes, device.context().device().max_buffer_bytes);
  return bytes;
}

bool Tiers::pin() const {
  return std::ranges::any_of(devices_, [](const DeviceTier& device) {
    return device.link().transfer() == Transfer::pinned;
  });
}

// Memory that a driver has pinned for one context is pinned for all of them.
std::vector<cl::Buffer> Tiers::views_of(const HostMapping& memory) const {
  std::vector<cl::Buffer> views;
  std::set<std::string> pinned_by;
  for (const DeviceTier& device : devices_) {
    const bool is_pinned = device.link().transfer() == Transfer::pinned &&
                           !pinned_by.insert(device.context().device().platform).second;
    views.push_back(is_pinned ? nullptr : device.link().prepare(memory));
  }
  return views;
}

}  // namespace chunkrun
