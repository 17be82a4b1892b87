#include <fmt/format.h>

#include <chunkrun/core/cell_conversion.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/quantities.hpp>
#include <chunkrun/paging/grid.hpp>

#include "passes/block_stream.hpp"
#include "passes/lending.hpp"
#include "passes/own_regions.hpp"
#include "passes/placing.hpp"
#include "passes/regions.hpp"
#include "passes/tile_passes.hpp"
#include "plan/planner.hpp"
#include "ranks/packing.hpp"
#include "store/engine.hpp"

namespace chunkrun {
namespace {

void require_inside(const Box& region, const GridSize& grid) {
  if (!region.empty() && region.clipped(Box::of(grid.lines())) == region) return;
  throw UsageError(
      fmt::format("the region of {} [{}, {}) and {} [{}, {}) is empty or outside the {} grid.",
                  grid.planes ? "planes" : "rows", region.top, region.bottom,
                  grid.planes ? "rows" : "columns", region.left, region.right, grid.text()));
}

void require_fitting_buffer(const Box& region, CellLayout cell, ElementType given,
                            std::int64_t count) {
  if (given == cell.type && count == region.cells() * cell.depth) return;
  throw UsageError(fmt::format("the region has {} cells of {}, but the buffer has {} of {}.",
                               region.cells() * cell.depth, name_of(cell.type), count,
                               name_of(given)));
}

// Queues a call on those grids, which every rank must make with the same `arguments`. It needs the
// cells of all but the first `replaced` of them.
Pending<> queue_call(const char* name, std::vector<GridState*> grids, std::string arguments,
                     std::function<void(Store&)> work, std::size_t replaced = 0) {
  Engine& engine = *grids.front()->engine;
  return engine.queue([name, grids = std::move(grids), arguments = std::move(arguments),
                       work = std::move(work), replaced](Store& store) {
    Packer outline;
    for (const GridState* grid : grids)
      outline.add(grid->serial).add(grid->tiling.grid()).add(grid->cell.type).add(grid->cell.depth);
    if (!store.ranks().are_alike(name + outline.bytes() + arguments)) {
      throw UsageError(
          fmt::format("the ranks did not all call {} with the same grids and arguments. Every rank "
                      "must make the same call, with the same box or value.",
                      name));
    }
    for (const GridState* grid : std::span(grids).subspan(replaced)) require_cells(*grid);
    work(store);
  });
}

// A bad argument is refused at once. Other ranks may have queued a good one, and must hear of it.
void check_region(
    const char* name, GridState& grid, const Box& region,
    const std::function<void()>& check_more = [] {}) try {
  require_inside(region, grid.size());
  check_more();
} catch (const UsageError& refusal) {
  if (grid.engine->options().ranks->count() > 1)
    queue_call(name, {&grid}, refusal.what(), [](Store& /*store*/) {}).get();
  throw;
}

}  // namespace

Grid::Grid(Engine& engine, const Tiling& tiling, const GridSize& size, ElementType type,
           std::shared_ptr<TileSource> source)
    : provenance_(source ? source->provenance() : nullptr) {
  auto state = std::make_shared<GridState>(
      GridState{&engine, tiling, {type, size.depth()}, size.planes.has_value()});
  GridState* grid = state.get();
  engine.queue([grid, source = std::move(source)](Store& store) {
    store.enrol(*grid);
    store.tiers().populate(*grid, source, 0);
    if (!source) return;
    for (const std::string& warning : source->warnings()) store.warn_once_for_all(warning);
  });
  // The last handle passes the state to the manager's thread, behind the calls that use it.
  state_ = {grid, [owner = engine.shared_from_this(), state](GridState* /*grid*/) mutable {
              owner->queue_release([state = std::move(state)](Store& store) mutable {
                store.withdraw(*state);
                state.reset();
              });
            }};
}

std::vector<GridState*> Grid::states_of(const Engine& engine, const std::vector<Grid>& grids) {
  std::vector<GridState*> states;
  for (const Grid& grid : grids) {
    if (grid.state_->engine != &engine) throw UsageError("the grid belongs to another manager.");
    states.push_back(grid.state_.get());
  }
  return states;
}

Shape Grid::shape() const {
  return state_->tiling.grid();
}

GridSize Grid::size() const {
  return state_->size();
}

Shape Grid::tile() const {
  return state_->tiling.tile();
}

ElementType Grid::type() const {
  return state_->cell.type;
}

Box Grid::band() const {
  const Ranks& ranks = *state_->engine->options().ranks;
  return cells_of_rank(state_->tiling, ranks.rank(), ranks.count());
}

Pending<std::optional<std::int64_t>> Grid::step() const {
  return state_->engine->queue_for<std::optional<std::int64_t>>(
      [grid = state_.get()](Store& /*store*/) {
        return grid->loss ? std::nullopt : std::optional(grid->step);
      });
}

Grid Grid::with_provenance(std::shared_ptr<const Provenance> provenance) const {
  Grid handle = *this;
  handle.provenance_ = std::move(provenance);
  return handle;
}

void Grid::require_buffer(const Box& region, ElementType given, std::int64_t count) const {
  check_region("read() or write()", *state_, region,
               [&] { require_fitting_buffer(region, state_->cell, given, count); });
}

// Like check_region(), but the other ranks are told the reason, which they cannot know.
void Grid::check_own(const char* call, const Box& region, ElementType given,
                     std::int64_t count) const try {
  if (!region.empty()) require_inside(region, size());
  require_fitting_buffer(region, state_->cell, given, count);
} catch (const UsageError& refusal) {
  if (state_->engine->options().ranks->count() == 1) throw;
  const auto refuse = [reason = std::string(refusal.what())](Store& /*store*/) {
    throw UsageError(reason);
  };
  queue_call(call, {state_.get()}, "", refuse, 1).get();
  throw;
}

Pending<> Grid::read(const Box& region, void* cells) const {
  check_region("read()", *state_, region);
  return queue_call("read()", {state_.get()}, packed(region),
                    [grid = state_.get(), region, cells](Store& store) {
                      read_region(store, *grid, region, cells);
                    });
}

Pending<> Grid::write(const Box& region, const void* cells) const {
  check_region("write()", *state_, region);
  const auto work = [grid = state_.get(), region, cells](Store& store) {
    write_region(store, *grid, region, cells);
    grid->loss.reset();
  };
  return queue_call("write()", {state_.get()}, packed(region), work,
                    region == Box::of(shape()) ? 1 : 0);
}

Pending<> Grid::read_own(const Box& region, void* cells) const {
  check_own("read_own()", region, type(), region.cells() * size().depth());
  return queue_call("read_own()", {state_.get()}, "",
                    [grid = state_.get(), region, cells](Store& store) {
                      read_own_region(store, *grid, region, cells);
                    });
}

Pending<> Grid::write_own(const Box& region, const void* cells) const {
  check_own("write_own()", region, type(), region.cells() * size().depth());
  const auto work = [grid = state_.get(), region, cells](Store& store) {
    write_own_region(store, *grid, region, cells);
  };
  return queue_call("write_own()", {state_.get()}, "", work, 1);
}

Pending<> Grid::fill(double value) const {
  const std::uint64_t bits = cell_bits(value, type());
  return queue_call(
      "fill()", {state_.get()}, packed(bits),
      [grid = state_.get(), bits](Store& store) { store.tiers().populate(*grid, nullptr, bits); },
      1);
}

Pending<> Grid::copy_from(const Grid& other) const {
  const std::vector<GridState*> grids = states_of(*state_->engine, {*this, other});
  require_one_shape(grids);
  const auto work = [grids](Store& store) {
    if (grids.front()->cell.type == grids.back()->cell.type) {
      grids.front()->tiles = grids.back()->tiles;
    } else {
      convert_grid(store, *grids.back(), *grids.front());
    }
    grids.front()->loss.reset();
  };
  return queue_call("copy_from()", grids, "", work, 1);
}

Grid Grid::clone() const {
  const Grid copy(*state_->engine, state_->tiling, size(), type(), nullptr);
  copy.copy_from(*this);
  return copy.with_provenance(provenance_);
}

Pending<> Grid::write_to(std::shared_ptr<TileSink> sink, std::stop_token stop) const {
  return queue_call(
      "write_to()", {state_.get()}, "",
      [grid = state_.get(), sink = std::move(sink), stop = std::move(stop)](Store& store) {
        const auto own_sink = [&] { return sink; };
        BlockStream stream(store.tiers(), store.peers(), *grid, own_sink, stop);
        store.perform([&] { stream.add_all(grid->tiles); });
      });
}

Pending<> Grid::prefetch() const {
  return queue_call("prefetch()", {state_.get()}, "",
                    [grid = state_.get()](Store& store) { chunkrun::prefetch(store, *grid); });
}

Pending<> Grid::move_to_host() const {
  return queue_call("move_to_host()", {state_.get()}, "",
                    [grid = state_.get()](Store& store) { chunkrun::move_to_host(store, *grid); });
}

Pending<> Grid::reduce(std::shared_ptr<TileReduction> reduction, const std::vector<Grid>& others,
                       std::stop_token stop) const {
  std::vector<GridState*> grids = states_of(*state_->engine, others);
  grids.insert(grids.begin(), state_.get());
  return queue_call("reduce()", grids, "",
                    [grids, reduction = std::move(reduction), stop = std::move(stop)](
                        Store& store) { reduce_tiles(store, grids, *reduction, stop); });
}

Pending<> Grid::update(TileUpdate update, const std::vector<Grid>& others) const {
  std::vector<GridState*> grids = states_of(*state_->engine, others);
  grids.insert(grids.begin(), state_.get());
  return queue_call("update()", grids, "", [grids, update = std::move(update)](Store& store) {
    update_tiles(store, grids, update);
  });
}

Lease Grid::lease(const Box& region, const LeaseOptions& options) const {
  require_inside(region, size());
  if (state_->engine->options().ranks->count() > 1)
    throw UsageError("a grid on several ranks cannot be leased. Use read(), write() or update().");
  if (options.device >= state_->engine->options().devices.size() || options.halo.rows < 0 ||
      options.halo.cols < 0) {
    throw UsageError(
        "a lease needs one of the manager's devices, and a halo that is not negative.");
  }
  const Shape halo{std::min(options.halo.rows, shape().rows),
                   std::min(options.halo.cols, shape().cols)};
  const auto state = std::make_shared<LeaseState>(
      LeaseState{region, region.grown(halo).clipped(Box::of(shape())), options});
  const Pending<> lent = state_->engine->queue(
      [grid = state_.get(), state](Store& store) { lend(store, *grid, *state); });
  try {
    lent.get();
  } catch (...) {
    // The exception may be an earlier call's, from any thread. The loan was then made all the same.
    state->options.writes = false;
    const Lease returned(state_, state);
    throw;
  }
  return {state_, state};
}

Lease::Lease(std::shared_ptr<GridState> grid, std::shared_ptr<LeaseState> state)
    : grid_(std::move(grid)), state_(std::move(state)) {}

Lease::~Lease() {
  if (state_) queue_return();
}

const LeaseState& Lease::held() const {
  if (!state_) throw UsageError("the lease has been released.");
  return *state_;
}

cl_mem Lease::buffer() const {
  return held().memory.buffer.get();
}

Box Lease::extent() const {
  return held().extent;
}

Context& Lease::context() const {
  const std::size_t device = held().options.device;
  return *grid_->engine->options().contexts[device];
}

cl_command_queue Lease::queue() const {
  return held().queue.get();
}

Pending<> Lease::release() {
  held();
  return queue_return();
}

Pending<> Lease::queue_return() {
  const std::shared_ptr<GridState> grid = std::move(grid_);
  return grid->engine->queue([grid = grid.get(), state = std::move(state_)](Store& store) {
    take_back(store, *grid, *state);
  });
}

}  // namespace chunkrun
