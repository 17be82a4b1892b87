#include <fmt/format.h>

#include <chunkrun/core/error.hpp>
#include <chunkrun/core/quantities.hpp>
#include <chunkrun/paging/chunk_manager.hpp>

#include "run/run_operator.hpp"
#include "run/run_planning.hpp"
#include "store/engine.hpp"

namespace chunkrun {

std::string_view name_of(Transfer transfer) {
  constexpr std::array names{"automatic", "shared", "pinned", "staged"};
  return names.at(static_cast<std::size_t>(transfer));
}

ChunkManager::ChunkManager(ManagerOptions options) {
  const std::shared_ptr<Ranks> ranks = options.ranks;
  const auto start = [&] { engine_ = std::make_shared<Engine>(std::move(options)); };
  if (ranks) {
    ranks->together(start);
  } else {
    start();
  }
}

ChunkManager::~ChunkManager() {
  engine_->drain();
}

const std::vector<DeviceInfo>& ChunkManager::devices() const {
  return engine_->options().devices;
}

Grid ChunkManager::create(Shape shape, ElementType type) {
  return make_grid(shape, type, nullptr);
}

Grid ChunkManager::attach(std::shared_ptr<TileSource> source) {
  const Shape shape = source->shape();
  const ElementType type = source->type();
  return make_grid(shape, type, std::move(source));
}

Tiling ChunkManager::tiling_for(Shape shape) const {
  const Store::Means& means = engine_->means();
  return {shape, engine_->options().tile.value_or(default_tile(
                     shape, std::min(means.device_budget, means.host_budget), means.device_count))};
}

Grid ChunkManager::make_grid(Shape shape, ElementType type, std::shared_ptr<TileSource> source) {
  const Tiling tiling = tiling_for(shape);
  if (const std::int64_t least = HostTier::least_budget(slot_bytes(tiling, type));
      engine_->means().host_budget < least) {
    throw UsageError(
        fmt::format("the host memory budget is too small for tiles of {}. The smallest that works "
                    "is {} bytes ({}).",
                    format_shape(tiling.tile()), least, format_size(least)));
  }
  auto state = std::make_shared<GridState>(GridState{engine_.get(), tiling, type});
  GridState* grid = state.get();
  engine_->queue([grid, source = std::move(source)](Store& store) {
    if (store.peers() != nullptr) store.peers()->enrol(*grid);
    store.populate(*grid, source, 0);
    if (!source) return;
    for (const std::string& warning : source->warnings()) store.warn_once_for_all(warning);
  });
  // The last handle passes the state to the manager's thread, behind the calls that use it.
  return Grid({grid, [engine = engine_, state](GridState* /*grid*/) mutable {
                 engine->queue_release([state = std::move(state)](Store& store) mutable {
                   if (store.peers() != nullptr) store.peers()->withdraw(*state);
                   state.reset();
                 });
               }});
}

Pending<RunSummary> ChunkManager::run(std::shared_ptr<const TileOperator> rule,
                                      const std::vector<Grid>& fields, RunOptions options) {
  Run run{.rule = std::move(rule), .grids = Grid::states_of(*engine_, fields)};
  for (const RunOutput& output : options.outputs)
    run.outputs.emplace_back(Grid::states_of(*engine_, {output.grid}).front(), output.sink);
  for (const RunSnapshots& snapshots : options.snapshots)
    run.snapshots.emplace_back(Grid::states_of(*engine_, {snapshots.grid}).front(),
                               snapshots.sink_for);
  run.observed = Grid::states_of(*engine_, std::exchange(options.observed, {}));
  options.outputs.clear();
  options.snapshots.clear();
  run.options = std::move(options);
  return engine_->queue_for<RunSummary>(
      [run = std::move(run)](Store& store) { return run_operator(store, run); });
}

Pending<> ChunkManager::check_budget(
    Shape shape,
    const std::vector<std::pair<std::shared_ptr<const TileOperator>, RunOptions>>& runs) {
  std::vector<Run> plain;
  plain.reserve(runs.size());
  for (const auto& [rule, options] : runs)
    plain.push_back(
        {.rule = rule,
         .options = {.steps = options.steps, .epoch = options.epoch, .every = options.every}});
  return engine_->queue([tiling = tiling_for(shape), plain = std::move(plain)](Store& store) {
    require_budget(store, tiling, plain);
  });
}

// Every call ends in the store's own barrier, so there is nothing left to do.
Pending<> ChunkManager::barrier() {
  return engine_->queue([](Store& /*store*/) {});
}

Pending<Statistics> ChunkManager::statistics() {
  return engine_->queue_for<Statistics>([](Store& store) {
    return store.peers() != nullptr ? store.peers()->total(store.statistics()) : store.statistics();
  });
}

}  // namespace chunkrun
