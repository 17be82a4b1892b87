#include <fmt/core.h>

#include <chunkrun/core/error.hpp>
#include <chunkrun/core/units.hpp>
#include <chunkrun/paging/chunk_manager.hpp>

#include "run_operator.hpp"

namespace chunkrun {
namespace {

ManagerOptions with_defaults(ManagerOptions options) {
  if (options.context) options.device = options.context->device();
  if (!options.device) options.device = select_devices(list_devices(), "auto").front();
  const DeviceInfo& device = *options.device;
  options.device_memory = options.device_memory.value_or(default_device_budget(device));
  if (*options.device_memory > device.memory_bytes) {
    options.device_memory = default_device_budget(device);
    if (options.on_warning) {
      options.on_warning(fmt::format("{} has only {}, so its budget is now {}.", device.name,
                                     format_size(device.memory_bytes),
                                     format_size(*options.device_memory)));
    }
  }
  if (!options.context) options.context = std::make_shared<Context>(device);
  return options;
}

}  // namespace

// The store and the one thread that uses it. Grids keep it alive, since their tiles are in it.
class ChunkManager::Engine {
 public:
  explicit Engine(ManagerOptions chosen)
      : options(std::move(chosen)),
        store(*options.context, *options.device_memory, options.transfer) {}

  /// Queues `call`. It must not hold a Grid, whose release would be queued from within the queue.
  template <class Call>
  auto queue(Call call) {
    using Result = decltype(call());
    auto task = std::make_shared<std::packaged_task<Result()>>(std::move(call));
    std::future<Result> result = task->get_future();
    calls_.submit({}, [task] {
      (*task)();
      return nullptr;
    });
    return result;
  }

  /// The state of one of this manager's grids. It lasts until the calls now queued have run.
  GridState* state_of(const Grid& grid) const {
    if (grid.state_->owner != this) throw UsageError("the grid belongs to another manager.");
    return grid.state_.get();
  }

  const ManagerOptions options;
  Store store;

 private:
  Failure no_failure_;
  Lane calls_{no_failure_};
};

std::string_view name_of(Transfer transfer) {
  constexpr std::array names{"automatic", "shared", "pinned", "staged"};
  return names.at(static_cast<std::size_t>(transfer));
}

Shape Grid::shape() const {
  return state_->tiling.grid();
}

ElementType Grid::type() const {
  return state_->type;
}

ChunkManager::ChunkManager(ManagerOptions options)
    : engine_(std::make_shared<Engine>(with_defaults(std::move(options)))) {}

ChunkManager::~ChunkManager() {
  engine_->queue([] {}).wait();
}

const DeviceInfo& ChunkManager::device() const {
  return *engine_->options.device;
}

Grid ChunkManager::create(Shape shape, ElementType type) {
  return make_grid(shape, type, nullptr);
}

Grid ChunkManager::attach(std::shared_ptr<TileSource> source) {
  const Shape shape = source->shape();
  const ElementType type = source->type();
  return make_grid(shape, type, std::move(source));
}

Grid ChunkManager::make_grid(Shape shape, ElementType type, std::shared_ptr<TileSource> source) {
  const ManagerOptions& options = engine_->options;
  const Tiling tiling(shape, options.tile.value_or(default_tile(shape, *options.device_memory)));
  auto state = std::make_shared<GridState>(GridState{engine_.get(), tiling, type});
  GridState* grid = state.get();
  engine_->queue([&store = engine_->store, grid, source = std::move(source)]() mutable {
    store.populate(*grid, std::exchange(source, nullptr));
  });
  // The last handle passes the state to the manager's thread, behind the calls that use it.
  return Grid({grid, [engine = engine_, state](GridState* /*grid*/) mutable {
                 engine->queue([state = std::move(state)]() mutable { state.reset(); });
               }});
}

std::future<RunSummary> ChunkManager::run(std::shared_ptr<const TileOperator> rule,
                                          const std::vector<Grid>& fields, RunOptions options) {
  std::vector<GridState*> grids;
  grids.reserve(fields.size());
  for (const Grid& field : fields) grids.push_back(engine_->state_of(field));
  return engine_->queue(
      [engine = engine_.get(), rule = std::move(rule), grids, options = std::move(options)] {
        engine->store.check(options.stop);
        return run_operator(engine->store, *rule, grids, options, engine->options);
      });
}

std::future<void> ChunkManager::write(const Grid& grid, std::shared_ptr<TileSink> sink,
                                      std::stop_token stop) {
  return engine_->queue([&store = engine_->store, state = engine_->state_of(grid),
                         sink = std::move(sink), stop = std::move(stop)]() mutable {
    store.check(stop);
    store.write(*state, *std::exchange(sink, nullptr), stop);
  });
}

std::future<void> ChunkManager::move_to_host(const Grid& grid) {
  return engine_->queue([&store = engine_->store, state = engine_->state_of(grid)] {
    store.check({});
    store.move_to_host(*state);
  });
}

std::future<void> ChunkManager::prefetch(const Grid& grid) {
  return engine_->queue([&store = engine_->store, state = engine_->state_of(grid)] {
    store.check({});
    store.prefetch(*state);
  });
}

std::future<Statistics> ChunkManager::statistics() {
  return engine_->queue([&store = engine_->store] { return store.statistics(); });
}

}  // namespace chunkrun
