#include "passes/tile_passes.hpp"

#include <chunkrun/core/cell_reduction.hpp>

#include "passes/device_pass.hpp"
#include "ranks/packing.hpp"

namespace chunkrun {
namespace {

// How many results may be on their way.
constexpr std::size_t results_ahead = 256;

bool are_all_shared(Store& store) {
  return std::ranges::all_of(store.devices(), &DeviceTier::is_shared);
}

// The cell count and each grid's value, if the tiles at `index` are all uniform. Else empty.
std::vector<std::uint64_t> uniform_key(Store& store, const std::vector<GridState*>& grids,
                                       std::size_t index) {
  std::vector<std::uint64_t> key;
  for (const GridState* grid : grids) {
    if (!store.host().is_uniform(*grid->tiles[index])) return {};
    key.push_back(grid->tiles[index]->uniform_as(grid->cell.type));
  }
  key.push_back(static_cast<std::uint64_t>(grids.front()->tiles[index]->box.cells()));
  return key;
}

// Every rank adds every band's results in order. Rank 0 has added its own already.
void add_all_bands(Peers& peers, const std::string& own, TileReduction& reduction) {
  const auto length = static_cast<std::size_t>(reduction.word_count());
  for (int rank = 0; rank < peers.ranks().count(); ++rank) {
    const std::string bytes = peers.ranks().broadcast(own, rank);
    if (rank == 0 && peers.is_first()) continue;
    const std::vector<std::uint64_t> words = words_of(bytes, bytes.size() / 8 / length * length);
    for (std::size_t first = 0; first < words.size(); first += length)
      reduction.add(std::span(words).subspan(first, length));
  }
}

Ticket reduce_on_host(Store& store, const std::vector<GridState*>& grids,
                      const CellReduction& reduction, std::size_t index,
                      std::span<std::uint64_t> words) {
  std::vector<BlockRef> blocks;
  std::vector<HostCells> cells;
  std::vector<std::uint64_t> values;
  Tickets after;
  for (const GridState* grid : grids) {
    Tile& tile = *grid->tiles[index];
    const bool is_uniform = store.host().is_uniform(tile);
    if (!is_uniform) after.add(blocks.emplace_back(store.tiers().host_block(tile))->writer);
    cells.push_back({is_uniform ? nullptr : blocks.back()->place.host(), tile.type, is_uniform});
    values.push_back(tile.uniform.value_or(0));
  }
  auto work = [&reduction, cells, values, words,
               count = grids.front()->tiles[index]->numbers()]() mutable {
    for (std::size_t i = 0; i < cells.size(); ++i) {
      if (cells[i].is_uniform) cells[i].first = &values[i];
    }
    std::ranges::fill(words, 0);
    reduction.reduce_on_host(cells, count, words);
    return nullptr;
  };
  // Waking a lane would take longer than so few cells.
  constexpr std::int64_t few_cells = std::int64_t{1} << 18;
  if (blocks.empty() || grids.front()->size().cells() <= few_cells) {
    after.wait();
    store.check({});
    work();
    return {};
  }
  const Ticket ticket =
      store.host().worker_for(*blocks.front()).submit(std::move(after), std::move(work), "reduce");
  for (const BlockRef& block : blocks) block->note_read(ticket);
  return ticket;
}

// The longest run from `first` that ends by `end`, and before any tile that `stops` it.
template <class Stops>
TileRun run_from(DevicePass& pass, std::size_t first, std::size_t end, Stops stops) {
  TileRun run{first, first + 1};
  while (run.end < std::min(end, first + pass.longest_run()) && !stops(run.end) &&
         pass.stays_on_device(first, run.end))
    ++run.end;
  return run;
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
  const auto* of_cells = dynamic_cast<const CellReduction*>(&reduction);
  const ElementType type = of_cells != nullptr ? of_cells->type() : grids.front()->cell.type;
  require_real(type);
  of_cells != nullptr ? require_one_shape(grids) : require_alike(grids, type);
  std::optional<DevicePass> pass;
  if (of_cells == nullptr || !are_all_shared(store)) {
    pass.emplace(store, grids,
                 DevicePass::Request{
                     .type = type,
                     .word_count = word_count,
                     .takes_runs = of_cells != nullptr,
                     .compile = [&](Context& context) { return reduction.compile(context); }});
  } else {
    store.host().expect(std::max(grids.front()->widest_slot(), grids.back()->widest_slot()));
  }
  const std::pair<std::size_t, std::size_t> own = store.peers().own_tiles(grids.front()->tiling);
  const auto length = static_cast<std::size_t>(word_count);
  // A read into memory that is not pinned stalls the queue until it is done.
  const bool pins = pass && own.second - own.first > 8 * pass->longest_run() &&
                    store.devices().front().link().transfer() == Transfer::pinned;
  const std::size_t places = std::min(results_ahead + 1, own.second - own.first + 1);
  std::vector<std::uint64_t> plain(pins ? 0 : places * length);
  Memory pinned;
  if (pins) pinned.host = HostMapping(static_cast<std::int64_t>(places) * 8 * word_count);
  const std::span ring(pins ? reinterpret_cast<std::uint64_t*>(pinned.host.data()) : plain.data(),
                       places * length);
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
  const auto launch = [&](TileRun run, std::span<std::uint64_t> words) {
    return Result{words, pass ? pass->launch(run, words)
                              : reduce_on_host(store, grids, *of_cells, run.first, words)};
  };
  const auto is_uniform = [&](std::size_t index) {
    return !uniform_key(store, grids, index).empty();
  };
  store.perform([&] {
    if (pins) pinned.buffer = store.devices().front().link().prepare(pinned.host);
    for (std::size_t index = own.first, count = 0; index < own.second; ++count) {
      TileRun run{index, index + 1};
      if (const std::vector<std::uint64_t> key = uniform_key(store, grids, index); key.empty()) {
        if (pass) run = run_from(*pass, index, own.second, is_uniform);
        results.push_back(launch(run, ring.subspan(count % places * length, length)));
      } else {
        if (!uniform_results.contains(key))
          uniform_results[key] = launch(run, uniform_words.emplace_back(length));
        results.push_back(uniform_results[key]);
      }
      index = run.end;
      collect(pass ? std::max<std::size_t>(8, results_ahead / pass->longest_run()) : results_ahead);
    }
    collect(0);
    add_all_bands(store.peers(), band_words, reduction);
  });
}

void update_tiles(Store& store, const std::vector<GridState*>& grids, const TileUpdate& update) {
  GridState& target = *grids.front();
  require_real(target.cell.type);
  require_alike(grids, target.cell.type);
  DevicePass pass(store, grids,
                  {.type = target.cell.type,
                   .takes_runs = update.target<CellUpdate>() != nullptr && !are_all_shared(store),
                   .updates = true,
                   .compile = [&](Context& context) { return update(context, target.cell.type); }});
  store.perform([&] {
    for (auto [index, end] = store.peers().own_tiles(target.tiling); index < end;) {
      store.check({});
      const TileRun run = run_from(pass, index, end, [](std::size_t /*index*/) { return false; });
      pass.launch(run);
      index = run.end;
    }
    for (std::size_t index = 0; index < target.tiles.size(); ++index) {
      TileRef elsewhere = store.peers().if_elsewhere(target.tiling, index);
      if (!elsewhere) continue;
      store.changes().remember(target, index);
      target.tiles[index] = std::move(elsewhere);
    }
  });
}

}  // namespace chunkrun
