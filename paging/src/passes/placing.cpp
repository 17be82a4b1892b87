#include "passes/placing.hpp"

#include "passes/lending.hpp"

namespace chunkrun {

void move_to_host(Store& store, GridState& grid) {
  store.perform([&] {
    for (const TileRef& tile : store.peers().own_band(grid)) {
      // Reading a tile into a full host would only push another one out, perhaps to the disk.
      if (store.host().has_room(tile->slot_bytes) && !store.host().is_uniform(*tile))
        store.tiers().on_host(*tile);
      for (DeviceTier& device : store.devices()) device.release(*tile);
    }
  });
}

void prefetch(Store& store, GridState& grid) {
  const std::int64_t each =
      ceil_div(std::ssize(store.peers().own_band(grid)), std::ssize(store.devices()));
  for (DeviceTier& device : store.devices())
    reserve_free_slots(store, device, grid.widest_slot(), each, 0);
  store.perform([&] {
    for (auto [index, end] = store.peers().own_tiles(grid.tiling); index < end; ++index) {
      Tile& tile = *grid.tiles[index];
      DeviceTier& device = store.device_for(grid, index);
      if (!device.holds(tile) && device.has_free_slot() && !store.host().is_uniform(tile))
        store.tiers().on_device(device, tile);
    }
  });
}

}  // namespace chunkrun
