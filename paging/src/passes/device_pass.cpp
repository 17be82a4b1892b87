#include "passes/device_pass.hpp"

#include <chunkrun/core/device_words.hpp>
#include <chunkrun/core/units.hpp>

#include "passes/lending.hpp"
#include "tiers/copy_batch.hpp"

namespace chunkrun {
namespace {

// A call of CLBlast then takes less time than the link, and its float32 sums stay accurate.
constexpr std::int64_t most_bytes_in_run = 32 * mebibyte;

}  // namespace

DevicePass::DevicePass(Store& store, const std::vector<GridState*>& grids, const Request& request)
    : store_(store),
      grids_(grids),
      type_(request.type),
      updates_(request.updates),
      slot_(slot_bytes(grids.front()->tiling, {type_, grids.front()->cell.depth})) {
  const std::int64_t count = std::ssize(grids);
  for (const GridState* grid : grids) slot_ = std::max(slot_, grid->widest_slot());
  // It follows from the budget alone, so that earlier calls cannot change how sums are rounded.
  const std::int64_t run_bytes =
      std::min(most_bytes_in_run, store.means().device_budget / 8 / count);
  std::int64_t tiles =
      request.takes_runs ? std::min(run_bytes / slot_, std::ssize(grids.front()->tiles)) : 1;
  for (DeviceTier& device : store.devices()) {
    const std::int64_t least = (count + 1) * slot_ + 8 * request.word_count;
    require_room(device, least, "a tile of each grid");
    if (device.committed_bytes() + least + count * tiles * slot_ > device.budget()) tiles = 1;
    kernels_.push_back(request.compile(device.context()));
  }
  for (DeviceTier& device : store.devices()) results_.emplace_back(device, request.word_count);
  try {
    for (std::size_t i = 0; tiles > 1 && i < store.devices().size(); ++i)
      copies_.emplace_back(store.devices()[i], count * tiles * slot_ / 8);
    longest_run_ = static_cast<std::size_t>(std::max<std::int64_t>(1, tiles));
  } catch (const DeviceMemoryError&) {
    copies_.clear();
  }
  reserve_slots();
}

void DevicePass::reserve_slots() {
  const std::int64_t least = std::ssize(grids_) + 1;
  const auto count_in = [&](const GridState* grid, const auto& is_counted) {
    return std::ranges::count_if(store_.peers().own_band(*grid), is_counted);
  };
  const std::int64_t new_tiles = count_in(grids_.front(), [&](const TileRef& tile) {
    return updates_ && (tile->uniform || tile.use_count() > 1);
  });
  for (DeviceTier& device : store_.devices()) {
    std::int64_t absent = new_tiles;
    for (const GridState* grid : grids_)
      absent += count_in(
          grid, [&](const TileRef& tile) { return !tile->uniform && !device.holds(*tile); });
    reserve_free_slots(store_, device, slot_,
                       ceil_div(absent, std::ssize(store_.devices())) + least, least);
  }
  store_.host().expect(slot_);
}

DeviceTier* DevicePass::holder_of(std::size_t index) {
  for (const GridState* grid : grids_) {
    DeviceTier& device = store_.device_for(*grid, index);
    if (device.holds(*grid->tiles[index])) return &device;
  }
  return nullptr;
}

bool DevicePass::stays_on_device(std::size_t first, std::size_t index) {
  return store_.devices().size() == 1 || holder_of(first) == holder_of(index);
}

Ticket DevicePass::launch(TileRun run, std::span<std::uint64_t> words) {
  DeviceTier* holder = holder_of(run.first);
  DeviceTier& device =
      holder != nullptr ? *holder : store_.devices()[launches_ % store_.devices().size()];
  ++launches_;
  device.count_launch(0);
  for (std::size_t index = run.first; updates_ && index < run.end; ++index)
    store_.changes().remember(*grids_.front(), index);
  return run.end - run.first > 1 ? launch_on_copies(device, run, words)
                                 : launch_in_place(device, run.first, words);
}

Ticket DevicePass::launch_in_place(DeviceTier& device, std::size_t index,
                                   std::span<std::uint64_t> words) {
  Tiers& tiers = store_.tiers();
  std::vector<TileRef> stand_ins;
  std::vector<TileCache::Pin> pins;
  Tickets after;
  std::vector<Place> places;
  for (const GridState* grid : grids_) {
    Tile& tile = *grid->tiles[index];
    if ((updates_ && pins.empty()) || store_.host().is_uniform(tile) || tile.type != type_) {
      pins.push_back(duplicate(tiers, device, tile,
                               *stand_ins.emplace_back(tiers.make_tile(*grid, index, type_))));
    } else {
      pins.push_back(tiers.on_device(device, tile).value());
    }
    after.add(pins.back().block().writer);
    places.push_back(pins.back().block().place);
  }
  const Ticket ticket = submit(device, std::move(after), std::move(places),
                               grids_.front()->tiles[index]->numbers(), words);
  for (const TileCache::Pin& pin : pins) pin.block().note_read(ticket);
  if (!updates_) return ticket;
  pins.front().block().note_write(ticket);
  pins.clear();
  grids_.front()->tiles[index] = stand_ins.front();
  return ticket;
}

Ticket DevicePass::launch_on_copies(DeviceTier& device, TileRun run,
                                    std::span<std::uint64_t> words) {
  // Calls `visit` with each tile's index and its place in a run that starts at `start`.
  const auto along = [&](Place start, const auto& visit) {
    std::int64_t cells = 0;
    for (std::size_t index = run.first; index < run.end; ++index) {
      const Box whole = Box::of(grids_.front()->tiling.box(index).shape());
      visit(index, whole,
            Surface{{start.memory, start.offset + cells * size_of(type_)}, whole.cols(), type_});
      cells += whole.cells() * grids_.front()->cell.depth;
    }
    return cells;
  };
  CopyBatch batch(store_.tiers(), device);
  std::vector<Place> places;
  std::int64_t cells = 0;
  for (const GridState* grid : grids_) {
    const auto offset = static_cast<std::int64_t>(places.size() * longest_run_) * slot_;
    places.push_back({&copies_[device.index()].memory(), offset});
    cells = along(places.back(), [&](std::size_t index, const Box& whole, const Surface& to) {
      const Piece piece{index, whole, whole};
      batch.gather(*grid->tiles[index], {&piece, 1}, to);
    });
  }
  batch.submit();
  const Ticket ticket = submit(device, {}, places, cells, words);
  if (!updates_) return ticket;
  along(places.front(), [&](std::size_t index, const Box& whole, const Surface& from) {
    TileRef& tile = grids_.front()->tiles[index] = store_.tiers().make_tile(*grids_.front(), index);
    batch.scatter(from, whole, *tile);
  });
  return batch.submit();
}

Ticket DevicePass::submit(DeviceTier& device, Tickets after, std::vector<Place> places,
                          std::int64_t cells, std::span<std::uint64_t> words) {
  return device.compute().submit(
      std::move(after),
      [this, &device, places = std::move(places), cells, words] {
        cl_command_queue queue = device.compute().queue();
        cl_mem result = results_[device.index()].get();
        TileLaunch tiles{.cells = cells, .result = result};
        for (const Place& place : places)
          tiles.tiles.push_back({place.buffer_on(device.index()), place.offset / size_of(type_)});
        if (result != nullptr) cl::clear_words(queue, result, std::ssize(words));
        kernels_[device.index()](queue, tiles);
        return result != nullptr ? cl::read_words(queue, result, words) : cl::marker(queue);
      },
      "tile pass");
}

}  // namespace chunkrun
