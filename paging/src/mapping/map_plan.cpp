#include "mapping/map_plan.hpp"

#include <fmt/format.h>

#include <chunkrun/core/error.hpp>
#include <chunkrun/core/quantities.hpp>

#include "passes/lending.hpp"

namespace chunkrun {
namespace {

// Enough for one tile to be uploaded, one computed and one downloaded, with one to spare.
constexpr std::int64_t tiles_in_flight = 4;

// Cells along one axis of a box, which are all in the grid or all outside it.
struct Stretch {
  std::int64_t first = 0;
  std::int64_t length = 0;
  std::optional<std::int64_t> in_grid;
};

std::vector<Stretch> stretches(std::int64_t begin, std::int64_t end, std::int64_t side,
                               std::int64_t period, bool wraps) {
  std::vector<Stretch> all;
  side = std::min(side, period);
  for (std::int64_t at = begin; at < end; at += all.back().length) {
    const std::int64_t cell = wraps ? (at % period + period) % period : at;
    const bool is_inside = cell >= 0 && cell < side;
    const std::int64_t limit = is_inside ? side : cell < 0 ? 0 : wraps ? period : end;
    all.push_back({at - begin, std::min(limit - cell, end - at),
                   is_inside ? std::optional(cell) : std::nullopt});
  }
  return all;
}

void check_box(const Box& box) {
  // The copying kernel counts a piece's rows and words in 32 bits.
  constexpr std::int64_t longest = std::int64_t{1} << 28;
  if (std::min({box.top, box.left, box.bottom, box.right}) >= -2 * max_grid_side &&
      std::max({box.top, box.left, box.bottom, box.right}) <= 2 * max_grid_side && !box.empty() &&
      std::max(box.rows(), box.cols()) <= longest && box.cells() <= max_grid_cells)
    return;
  throw UsageError(
      fmt::format("a map needs rows [{}, {}) and columns [{}, {}), which are none or too many.",
                  box.top, box.bottom, box.left, box.right));
}

}  // namespace

Supply supply_of(const MapRequest::Input& input, const Box& box) {
  const Tiling& tiling = input.grid->tiling;
  const std::vector<Stretch> across =
      stretches(box.left, box.right, tiling.grid().cols, input.shape.cols, input.wraps.cols);
  Supply supply{box.shape()};
  for (const Stretch& y :
       stretches(box.top, box.bottom, tiling.grid().rows, input.shape.rows, input.wraps.rows)) {
    for (const Stretch& x : across) {
      const Box part = Box::of({y.length, x.length});
      if (!y.in_grid || !x.in_grid) {
        supply.outside.push_back(part.moved({y.first, x.first}));
        continue;
      }
      for (const Piece& piece : tiling.pieces(part.moved({*y.in_grid, *x.in_grid})))
        supply.pieces.push_back(
            {piece.tile, piece.in_tile, piece.in_region.moved({y.first, x.first})});
    }
  }
  return supply;
}

std::int64_t slot_on(Store& store, const DeviceTier& device, const Tile& tile) {
  if (!device.is_shared()) return tile.slot_bytes;
  std::int64_t bytes = std::max(tile.slot_bytes, store.host().bytes_held_for(tile));
  for (const DeviceTier& holder : store.devices()) {
    if (holder.is_shared()) bytes = std::max(bytes, holder.bytes_held_for(tile));
  }
  return bytes;
}

MapPlan::MapPlan(Store& store, const MapRequest& request) : store_(store), request_(request) {
  list_turns();
  const auto take = [&](std::int64_t bytes) {
    constexpr std::int64_t alignment = 256;
    return std::exchange(window_bytes_,
                         window_bytes_ + round_up(std::max<std::int64_t>(bytes, 1), alignment));
  };
  take(8 * request.options.word_count);
  for (std::size_t i = 0; i < request.reads.size(); ++i) {
    std::int64_t cells = 0;
    for (const Turn& turn : turns_) cells = std::max(cells, turn.boxes[i].cells());
    offsets_.push_back(lies_in_place(i)
                           ? std::nullopt
                           : std::optional(take(cells * size_of(request.reads[i].type))));
  }
  work_offset_ = take(request.options.work_bytes);
}

void MapPlan::list_turns() {
  const std::size_t count = request_.tiling().size();
  const std::size_t devices = store_.devices().size();
  const auto start_of = [&](std::size_t device) {
    return (device * count + devices - 1) / devices;
  };
  for (std::size_t round = 0; turns_.size() < count; ++round) {
    for (std::size_t device = 0; device < devices; ++device) {
      const std::size_t tile = start_of(device) + round;
      if (tile >= start_of(device + 1)) continue;
      Turn& turn =
          turns_.emplace_back(Turn{tile, device, round == 0, tile + 1 == start_of(device + 1)});
      const Box own = request_.tiling().box(tile);
      for (const MapRequest::Input& input : request_.reads)
        check_box(turn.boxes.emplace_back(input.needs ? input.needs(own) : own));
    }
  }
}

bool MapPlan::lies_in_place(std::size_t index) const {
  const MapRequest::Input& input = request_.reads[index];
  const Tiling& tiling = input.grid->tiling;
  return input.shape == tiling.grid() && std::ranges::all_of(turns_, [&](const Turn& turn) {
           const Box& box = turn.boxes[index];
           if (box.clipped(Box::of(tiling.grid())) != box) return false;
           const Box corner{box.top, box.left, box.top + 1, box.left + 1};
           const Tile& tile = *input.grid->tiles[tiling.pieces(corner).front().tile];
           // A tile that an earlier pass left in a wider slot would, if pinned there, take a slot
           // that an output needs.
           const auto is_in_wider_slot = [&](const DeviceTier& device) {
             return !device.is_shared() && device.bytes_held_for(tile) > tile.slot_bytes;
           };
           return tile.box == box && tile.type == input.type && !tile.is_common() &&
                  std::ranges::none_of(store_.devices(), is_in_wider_slot);
         });
}

SlotNeeds MapPlan::slot_needs(const DeviceTier& device) const {
  const auto share = [&](std::int64_t tiles) {
    return ceil_div(tiles, std::ssize(store_.devices()));
  };
  const std::int64_t own_turns = share(std::ssize(turns_));
  SlotNeeds needs;
  for (const VisitRequest::Output& output : request_.writes) {
    SlotNeed& need = needs[output.grid->slot_bytes()];
    const std::int64_t flowing = std::min(own_turns, tiles_in_flight);
    ++need.pinned;
    need.ample += flowing;
    need.absent += output.is_kept ? own_turns : flowing;
  }
  for (std::size_t i = 0; i < request_.reads.size(); ++i) {
    const GridState& grid = *request_.reads[i].grid;
    std::map<std::int64_t, std::pair<std::int64_t, std::int64_t>> all_and_absent;
    for (const TileRef& tile : grid.tiles) {
      if (tile->uniform) continue;
      auto& [all, absent] = all_and_absent[slot_on(store_, device, *tile)];
      ++all;
      absent += std::ranges::none_of(store_.devices(),
                                     [&](const DeviceTier& other) { return other.holds(*tile); });
    }
    // A tile that is gathered serves the boxes of the rows above and below too.
    const std::int64_t tile_rows = grid.tiling.tile().rows;
    const std::int64_t rows = ceil_div(turns_.front().boxes[i].rows(), tile_rows) + 1;
    const std::int64_t in_use = offsets_[i] ? rows * grid.tiling.counts().cols : 0;
    for (const auto& [bytes, counts] : all_and_absent) {
      SlotNeed& need = needs[bytes];
      need.pinned += offsets_[i] ? 0 : 1;
      need.ample += std::min(counts.first, in_use + tiles_in_flight);
      need.absent += share(counts.second) + (store_.devices().size() > 1 ? in_use : 0);
      // New tiles take the slots of those that have been consumed.
      if (request_.reads[i].is_consumed && store_.devices().size() == 1)
        need.absent -= std::max<std::int64_t>(0, counts.first - in_use - tiles_in_flight);
    }
  }
  return needs;
}

void MapPlan::reserve() const {
  const std::string purpose =
      fmt::format("a map to tiles of {}", format_shape(request_.tiling().tile()));
  for (DeviceTier& device : store_.devices()) {
    const SlotNeeds needs = slot_needs(device);
    require_room(device, window_bytes_ + least_bytes(needs), purpose);
    if (window_bytes_ > device.context().device().max_buffer_bytes)
      throw UsageError(purpose + " needs more than the device's largest buffer.");
    // A tile on its way to a device passes through the host, where earlier ones wait.
    if (const std::int64_t least = HostTier::least_budget(needs.rbegin()->first);
        *store_.options().host_memory < least) {
      throw UsageError(fmt::format(
          "the host memory budget is too small for {}. The smallest that works is {} bytes ({}).",
          purpose, least, format_size(least)));
    }
    reserve_within_memory(store_, device, window_bytes_ + least_bytes(needs),
                          [&] { device.reserve_mixed(window_bytes_, needs); });
  }
}

std::map<GridState*, std::vector<std::int64_t>> MapPlan::count_uses() const {
  std::map<GridState*, std::vector<std::int64_t>> uses;
  for (const MapRequest::Input& input : request_.reads) {
    if (input.is_consumed) uses[input.grid].resize(input.grid->tiles.size());
  }
  for (std::size_t i = 0; i < request_.reads.size(); ++i) {
    const auto counts = uses.find(request_.reads[i].grid);
    if (counts == uses.end()) continue;
    for (const Turn& turn : turns_) {
      for (const Piece& piece : supply_of(request_.reads[i], turn.boxes[i]).pieces)
        ++counts->second[piece.tile];
    }
  }
  return uses;
}

}  // namespace chunkrun
