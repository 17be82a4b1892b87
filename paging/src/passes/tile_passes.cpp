#include "passes/tile_passes.hpp"

#include <chunkrun/core/device_words.hpp>

#include "passes/lending.hpp"
#include "ranks/packing.hpp"
#include "tiers/copy_batch.hpp"
#include "tiers/word_buffer.hpp"

namespace chunkrun {
namespace {

// How many tiles' results may be on their way.
constexpr std::size_t results_ahead = 256;

std::span<const TileRef> own_tiles(Store& store, const GridState& grid) {
  const auto [first, end] = store.peers().own_tiles(grid.tiling);
  return std::span(grid.tiles).subspan(first, end - first);
}

// One pass over some grids' tiles. Each tile goes to a device that has it, or to the next in turn.
class Pass {
 public:
  Pass(Store& store, const std::vector<GridState*>& grids, std::int64_t word_count,
       const std::function<TileKernel(Context&)>& compile)
      : store_(store), grids_(grids), slot_(grids.front()->slot_bytes()) {
    require_real(grids.front()->cell.type);
    require_alike(grids, grids.front()->cell.type);
    for (DeviceTier& device : store.devices())
      require_room(device, least_slots() * slot_ + 8 * word_count, "a tile of each grid");
    for (DeviceTier& device : store.devices()) kernels_.push_back(compile(device.context()));
  }

  void reserve(std::int64_t new_tiles) {
    for (DeviceTier& device : store_.devices()) {
      std::int64_t absent = new_tiles;
      for (const GridState* grid : grids_) {
        const std::span own = own_tiles(store_, *grid);
        absent += std::count_if(own.begin(), own.end(), [&](const TileRef& tile) {
          return !tile->uniform && !device.holds(*tile);
        });
      }
      reserve_free_slots(store_, device, slot_,
                         ceil_div(absent, std::ssize(store_.devices())) + least_slots(),
                         least_slots());
    }
  }

  DeviceTier& device_for(std::size_t index) {
    for (const GridState* grid : grids_) {
      DeviceTier& device = store_.device_for(*grid, index);
      if (device.holds(*grid->tiles[index])) return device;
    }
    return store_.devices()[index % store_.devices().size()];
  }

  // Runs the kernel on the tiles at `index`, the first of them as `fresh` if that is not null.
  // `words` receives the result.
  Ticket launch(DeviceTier& device, std::size_t index, Tile* fresh, cl_mem result,
                std::span<std::uint64_t> words) {
    std::vector<TileRef> stand_ins;
    std::vector<TileCache::Pin> pins;
    for (const GridState* grid : grids_) {
      Tile& tile = *grid->tiles[index];
      if (pins.empty() && fresh != nullptr) {
        pins.push_back(duplicate(store_.tiers(), device, tile, *fresh));
      } else if (store_.host().is_uniform(tile)) {
        pins.push_back(duplicate(store_.tiers(), device, tile,
                                 *stand_ins.emplace_back(store_.tiers().make_tile(*grid, index))));
      } else {
        pins.push_back(store_.tiers().on_device(device, tile).value());
      }
    }
    Tickets after;
    std::vector<Place> places;
    for (const TileCache::Pin& pin : pins) {
      after.add(pin.block().writer);
      places.push_back(pin.block().place);
    }
    const Tile& first = *grids_.front()->tiles[index];
    const Ticket ticket = device.compute().submit(
        std::move(after),
        [&device, &kernel = kernels_[device.index()], places, result, words,
         cells = first.box.cells(), cell_bytes = first.cell_bytes] {
          cl_command_queue queue = device.compute().queue();
          TileLaunch tiles{.cells = cells, .result = result};
          for (const Place& place : places)
            tiles.tiles.push_back({place.buffer_on(device.index()), place.offset / cell_bytes});
          if (result != nullptr) cl::clear_words(queue, result, std::ssize(words));
          kernel(queue, tiles);
          return result != nullptr ? cl::read_words(queue, result, words) : cl::marker(queue);
        },
        "tile pass");
    for (const TileCache::Pin& pin : pins) pin.block().note_read(ticket);
    if (fresh != nullptr) pins.front().block().note_write(ticket);
    device.count_launch(0);
    return ticket;
  }

 private:
  std::int64_t least_slots() const { return std::ssize(grids_) + 1; }

  Store& store_;
  const std::vector<GridState*>& grids_;
  std::int64_t slot_;
  std::vector<TileKernel> kernels_;
};

// The cell count and each grid's value, if the tiles at `index` are all uniform. Else empty.
std::vector<std::uint64_t> uniform_key(Store& store, const std::vector<GridState*>& grids,
                                       std::size_t index) {
  std::vector<std::uint64_t> key{
      static_cast<std::uint64_t>(grids.front()->tiles[index]->box.cells())};
  for (const GridState* grid : grids) {
    if (!store.host().is_uniform(*grid->tiles[index])) return {};
    key.push_back(*grid->tiles[index]->uniform);
  }
  return key;
}

// Every rank adds every tile's words in the tiles' order. Rank 0 has added its own band already.
void add_all_bands(Peers& peers, const Tiling& tiling, const std::string& own,
                   TileReduction& reduction) {
  const auto length = static_cast<std::size_t>(reduction.word_count());
  for (int rank = 0; rank < peers.ranks().count(); ++rank) {
    const std::string bytes = peers.ranks().broadcast(own, rank);
    if (rank == 0 && peers.is_first()) continue;
    const auto [first, end] = peers.band_of(tiling, rank);
    const std::vector<std::uint64_t> words = words_of(bytes, (end - first) * length);
    for (std::size_t tile = 0; tile < end - first; ++tile)
      reduction.add(std::span(words).subspan(tile * length, length));
  }
}

}  // namespace

void reduce_tiles(Store& store, const std::vector<GridState*>& grids, TileReduction& reduction,
                  const std::stop_token& stop) {
  struct Result {
    std::span<std::uint64_t> words;
    Ticket ready;
  };
  const std::int64_t word_count = reduction.word_count();
  if (word_count < 1) throw UsageError("a reduction needs at least one word.");
  Pass pass(store, grids, word_count, [&](Context& context) { return reduction.compile(context); });
  std::deque<WordBuffer> buffers;
  // A read into memory that is not pinned would stall the queue until it was done.
  const auto length = static_cast<std::size_t>(word_count);
  Memory ring{.host = HostMapping(static_cast<std::int64_t>(results_ahead + 1) * 8 * word_count)};
  const std::span ring_words(reinterpret_cast<std::uint64_t*>(ring.host.data()),
                             (results_ahead + 1) * length);
  std::deque<Result> results;
  // Equal uniform tiles are reduced once.
  std::map<std::vector<std::uint64_t>, Result> uniform_results;
  std::deque<std::vector<std::uint64_t>> uniform_words;
  std::string band_words;
  const auto collect = [&](std::size_t most_left) {
    for (; results.size() > most_left; results.pop_front()) {
      results.front().ready.wait();
      store.check(stop);
      if (store.peers().is_first()) reduction.add(results.front().words);
      if (store.ranks().count() > 1) band_words += bytes_of(results.front().words);
    }
  };
  const auto launch = [&](std::size_t index, std::span<std::uint64_t> words) {
    DeviceTier& device = pass.device_for(index);
    return Result{words, pass.launch(device, index, nullptr, buffers[device.index()].get(), words)};
  };
  for (DeviceTier& device : store.devices()) buffers.emplace_back(device, word_count);
  pass.reserve(0);
  store.perform([&] {
    const auto [first, end] = store.peers().own_tiles(grids.front()->tiling);
    const Link& link = store.devices().front().link();
    if (end - first > results_ahead && link.transfer() == Transfer::pinned)
      ring.buffer = link.prepare(ring.host);
    for (std::size_t index = first; index < end; ++index) {
      if (const std::vector<std::uint64_t> key = uniform_key(store, grids, index); key.empty()) {
        results.push_back(
            launch(index, ring_words.subspan(index % (results_ahead + 1) * length, length)));
      } else {
        if (!uniform_results.contains(key))
          uniform_results[key] = launch(index, uniform_words.emplace_back(length));
        results.push_back(uniform_results[key]);
      }
      collect(results_ahead);
    }
    collect(0);
    add_all_bands(store.peers(), grids.front()->tiling, band_words, reduction);
  });
}

void update_tiles(Store& store, const std::vector<GridState*>& grids, const TileUpdate& update) {
  GridState& target = *grids.front();
  Pass pass(store, grids, 0, [&](Context& context) { return update(context, target.cell.type); });
  const std::span own = own_tiles(store, target);
  pass.reserve(std::count_if(own.begin(), own.end(), [](const TileRef& tile) {
    return tile->uniform || tile.use_count() > 1;
  }));
  store.perform([&] {
    for (std::size_t index = 0; index < target.tiles.size(); ++index) {
      store.changes().remember(target, index);
      TileRef fresh = store.peers().if_elsewhere(target.tiling, index);
      if (!fresh) {
        store.check({});
        fresh = store.tiers().make_tile(target, index);
        pass.launch(pass.device_for(index), index, fresh.get(), nullptr, {});
      }
      target.tiles[index] = std::move(fresh);
    }
  });
}

void move_to_host(Store& store, GridState& grid) {
  store.perform([&] {
    for (const TileRef& tile : own_tiles(store, grid)) {
      // Reading a tile into a full host would only push another one out, perhaps to the disk.
      if (store.host().has_room(tile->slot_bytes) && !store.host().is_uniform(*tile))
        store.tiers().on_host(*tile);
      for (DeviceTier& device : store.devices()) device.release(*tile);
    }
  });
}

void prefetch(Store& store, GridState& grid) {
  const std::int64_t each =
      ceil_div(std::ssize(own_tiles(store, grid)), std::ssize(store.devices()));
  for (DeviceTier& device : store.devices())
    reserve_free_slots(store, device, grid.slot_bytes(), each, 0);
  store.perform([&] {
    for (auto [index, end] = store.peers().own_tiles(grid.tiling); index < end; ++index) {
      Tile& tile = *grid.tiles[index];
      DeviceTier& device = store.device_for(grid, index);
      if (!device.holds(tile) && device.has_free_slot(tile.slot_bytes) &&
          !store.host().is_uniform(tile))
        store.tiers().on_device(device, tile);
    }
  });
}

}  // namespace chunkrun
