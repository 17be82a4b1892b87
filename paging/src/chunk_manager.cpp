#include <fmt/format.h>

#include <chunkrun/core/error.hpp>
#include <chunkrun/core/quantities.hpp>
#include <chunkrun/paging/chunk_manager.hpp>

#include "run/queued_runs.hpp"
#include "run/run_planning.hpp"
#include "store/engine.hpp"

namespace chunkrun {

std::string_view name_of(Transfer transfer) {
  constexpr std::array names{"automatic", "shared", "pinned", "staged"};
  return names.at(static_cast<std::size_t>(transfer));
}

ChunkManager::ChunkManager(ManagerOptions options) {
  const std::shared_ptr<Ranks> ranks = ranks_or_lone(options.ranks);
  ranks->together([&] { engine_ = std::make_shared<Engine>(std::move(options)); });
}

ChunkManager::~ChunkManager() {
  engine_->drain();
}

const std::vector<DeviceInfo>& ChunkManager::devices() const {
  return engine_->options().devices;
}

const ManagerOptions& ChunkManager::options() const {
  return engine_->options();
}

Grid ChunkManager::create(Shape shape, ElementType type) {
  return create_sized({shape}, type);
}

Grid ChunkManager::create_tiled(Shape shape, ElementType type, Shape tile) {
  return make_grid({shape, tile}, {shape}, type, nullptr);
}

Grid ChunkManager::create_sized(const GridSize& size, ElementType type) {
  return make_grid(tiling_for(size.lines(), size.depth()), size, type, nullptr);
}

Grid ChunkManager::attach(std::shared_ptr<TileSource> source) {
  const GridSize size = source->size();
  const ElementType type = source->type();
  return make_grid(tiling_for(size.lines(), size.depth()), size, type, std::move(source));
}

Tiling ChunkManager::tiling_for(Shape shape, std::int64_t depth) const {
  const Store::Means& means = engine_->means();
  return {shape,
          engine_->options().tile.value_or(default_tile(
              shape, std::min(means.device_budget, means.host_budget), means.device_count, depth))};
}

Grid ChunkManager::make_grid(const Tiling& tiling, const GridSize& size, ElementType type,
                             std::shared_ptr<TileSource> source) {
  const std::int64_t depth = size.depth();
  if (const std::int64_t least = HostTier::least_budget(slot_bytes(tiling, {type, depth}));
      engine_->means().host_budget < least) {
    throw UsageError(
        fmt::format("the host memory budget is too small for tiles of {}. The smallest that works "
                    "is {} bytes ({}).",
                    GridSize::of_lines(tiling.tile(), depth).text(), least, format_size(least)));
  }
  return {*engine_, tiling, size, type, std::move(source)};
}

Pending<RunSummary> ChunkManager::run(std::shared_ptr<const TileOperator> rule,
                                      const std::vector<Grid>& fields, RunOptions options) {
  return RunWatch().run(*this, std::move(rule), fields, std::move(options));
}

Pending<RunSummary> RunWatch::run(ChunkManager& manager, std::shared_ptr<const TileOperator> rule,
                                  const std::vector<Grid>& fields, RunOptions options) const {
  Engine& engine = *manager.engine_;
  RunRequest run{.rule = std::move(rule),
                 .grids = Grid::states_of(engine, fields),
                 .observer = observer,
                 .observed = Grid::states_of(engine, grids)};
  // The queued call must own no Grid.
  for (const RunOutput& output : std::exchange(options.outputs, {}))
    run.outputs.emplace_back(Grid::states_of(engine, {output.grid}).front(), output.sink);
  for (const RunSnapshots& snapshots : std::exchange(options.snapshots, {}))
    run.snapshots.emplace_back(Grid::states_of(engine, {snapshots.grid}).front(),
                               snapshots.sink_for);
  options.observed.clear();
  run.options = std::move(options);
  return queue_run(engine, std::move(run));
}

Pending<> ChunkManager::check_budget(
    Shape shape,
    const std::vector<std::pair<std::shared_ptr<const TileOperator>, RunOptions>>& runs) {
  std::vector<RunRequest> plain;
  plain.reserve(runs.size());
  for (const auto& [rule, options] : runs)
    plain.push_back(
        {.rule = rule,
         .options = {.steps = options.steps, .epoch = options.epoch, .every = options.every}});
  const std::int64_t depth = runs.empty() ? 1 : runs.front().first->footprint().depth;
  return engine_->queue(
      [tiling = tiling_for(shape, depth), plain = std::move(plain)](Store& store) mutable {
        for (RunRequest& run : plain) run = fitted(store, tiling, run);
        require_budget(store, tiling, plain);
      });
}

// Every call waits for all the lanes as it ends, so there is nothing left to do.
Pending<> ChunkManager::barrier() {
  return engine_->queue([](Store& /*store*/) {});
}

Pending<Statistics> ChunkManager::statistics() {
  return engine_->queue_for<Statistics>(
      [](Store& store) { return store.peers().total_statistics(); });
}

}  // namespace chunkrun
