#include "passes/lending.hpp"

#include <fmt/format.h>

#include <chunkrun/core/error.hpp>
#include <chunkrun/core/quantities.hpp>

#include "tiers/copy_batch.hpp"

namespace chunkrun {
namespace {

// A tile that a region covers in part is merged with its last version.
constexpr std::int64_t slots_to_publish = 2;

std::int64_t buffer_bytes(const GridState& grid, const LeaseState& lease) {
  return round_up(lease.extent.cells() * grid.cell.bytes(), 8);
}

Surface surface_of(const GridState& grid, const LeaseState& lease) {
  return {{&lease.memory, 0}, lease.extent.cols(), grid.cell.type};
}

void publish(Store& store, DeviceTier& device, GridState& grid, const LeaseState& lease) {
  const std::vector<Piece> pieces = grid.tiling.pieces(lease.region);
  reserve_free_slots(store, device, grid.slot_bytes(), std::ssize(pieces) + slots_to_publish,
                     slots_to_publish);
  CopyBatch batch(store.tiers(), device);
  for (const Piece& piece : pieces) {
    store.changes().remember(grid, piece.tile);
    const TileRef tile = store.tiers().make_tile(grid, piece.tile);
    const Box from = tile->box.clipped(lease.region).relative_to(lease.extent);
    if (piece.in_tile.shape() == tile->box.shape()) {
      batch.scatter(surface_of(grid, lease), from, *tile);
    } else {
      batch.submit();
      const TileCache::Pin pin = duplicate(store.tiers(), device, *grid.tiles[piece.tile], *tile);
      copy_into(device,
                piece_copy(surface_of(grid, lease), from,
                           {pin.block().place, tile->box.cols(), tile->type}, piece.in_tile,
                           tile->depth()),
                pin.block());
    }
    grid.tiles[piece.tile] = tile;
  }
  batch.submit();
}

}  // namespace

void require_room(DeviceTier& device, std::int64_t bytes, std::string_view purpose) {
  const std::int64_t needed = device.committed_bytes() + bytes;
  if (needed <= device.budget()) return;
  throw BudgetError(
      fmt::format("the device memory budget is too small for {}{}. The smallest budget that works "
                  "is {} bytes ({}).",
                  purpose, device.committed_bytes() > 0 ? " beside what is leased or reserved" : "",
                  needed, format_size(needed)),
      needed);
}

void warn_of_lower_budget(Store& store, DeviceTier& device) {
  store.peers().warn(fmt::format(
      "{} has less free memory than its budget, which is now {}. The result is not affected.",
      device.context().device().name, format_size(device.budget())));
}

void reserve_within_memory(Store& store, DeviceTier& device, std::int64_t least_bytes,
                           const std::function<void()>& reserve) {
  const std::int64_t asked = device.budget();
  const std::int64_t lowest = device.committed_bytes() +
                              std::max(least_bytes, slots_to_publish * device.largest_leased_slot);
  while (true) {
    try {
      reserve();
      break;
    } catch (const DeviceMemoryError&) {
      const bool is_lowest = device.budget() <= lowest;
      device.set_budget(is_lowest ? asked : std::max(lowest, device.budget() / 4 * 3));
      if (is_lowest) throw;
    }
  }
  if (device.budget() != asked) warn_of_lower_budget(store, device);
}

void reserve_free_slots(Store& store, DeviceTier& device, std::int64_t slot_bytes,
                        std::int64_t count, std::int64_t least) {
  reserve_within_memory(store, device, least * slot_bytes,
                        [&] { device.reserve_slots(slot_bytes, count, least); });
}

void lend(Store& store, const GridState& grid, LeaseState& lease) {
  require_cells(grid);
  require_real(grid.cell.type);
  DeviceTier& device = store.devices()[lease.options.device];
  const std::int64_t bytes = buffer_bytes(grid, lease);
  const std::int64_t slot = grid.slot_bytes();
  const std::string purpose = fmt::format("a lease of {}", format_shape(lease.extent.shape()));
  if (bytes > device.context().device().max_buffer_bytes)
    throw UsageError(purpose + " is larger than the device's largest buffer.");
  // Whichever lease is released first must find room for its slots.
  const std::int64_t largest_slot = std::max(device.largest_leased_slot, slot);
  require_room(device, bytes + slots_to_publish * largest_slot, purpose);
  lease.queue = device.context().make_queue();
  const std::vector<Piece> pieces = grid.tiling.pieces(lease.extent);
  Memory memory = device.lend(bytes);
  try {
    reserve_free_slots(store, device, slot, std::max(std::ssize(pieces), slots_to_publish),
                       slots_to_publish);
  } catch (...) {
    device.end_loan(bytes);
    throw;
  }
  lease.memory = std::move(memory);
  device.largest_leased_slot = largest_slot;
  store.perform([&] {
    CopyBatch batch(store.tiers(), device);
    for (const Piece& piece : pieces)
      batch.gather(*grid.tiles[piece.tile], {&piece, 1}, surface_of(grid, lease));
    batch.submit();
  });
}

void take_back(Store& store, GridState& grid, LeaseState& lease) {
  if (!lease.memory.buffer) return;
  DeviceTier& device = store.devices()[lease.options.device];
  // The loan ends however the call does.
  const auto end_loan = [&](LeaseState* ended) {
    ended->memory.buffer.reset();
    device.end_loan(buffer_bytes(grid, *ended));
  };
  const std::unique_ptr<LeaseState, decltype(end_loan)> ending(&lease, end_loan);
  store.perform([&] {
    cl::wait(cl::marker(lease.queue.get()).get());
    if (!lease.options.writes) return;
    require_cells(grid);
    publish(store, device, grid, lease);
  });
}

}  // namespace chunkrun
