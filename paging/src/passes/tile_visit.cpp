#include "passes/tile_visit.hpp"

#include <fmt/format.h>

#include <chunkrun/core/error.hpp>
#include <chunkrun/core/quantities.hpp>
#include <cmath>

#include "passes/block_stream.hpp"

namespace chunkrun {
namespace {

// One tile is visited while those of the next are read.
constexpr std::size_t tiles_in_line = 2;

// Where a call's cells and work lie in a thread's buffer.
struct CallLayout {
  CallLayout(const VisitRequest& request, Shape tile) {
    const auto take = [&](std::int64_t more) {
      constexpr std::int64_t alignment = 16;
      return std::exchange(bytes, bytes + round_up(more, alignment));
    };
    const std::int64_t with_halo = Box::of(tile).grown(request.options.halo).cells();
    for (const GridState* grid : request.reads)
      reads.push_back(take(with_halo * grid->cell.bytes()));
    for (const auto& output : request.writes)
      writes.push_back(take(tile.cells() * output.grid->cell.bytes()));
    work = take(request.options.work_bytes);
  }

  std::vector<std::int64_t> reads;
  std::vector<std::int64_t> writes;
  std::int64_t work = 0;
  std::int64_t bytes = 0;
};

// Gives the cells of `extent` that are not `inside` NaN, or 0 if they are integers.
void blank_outside(const VisitedCells& cells, const Box& extent, const Box& inside) {
  std::uint64_t bits = 0;
  const float nan = NAN;
  store_cells(&nan, ElementType::float32, 1, &bits, cells.type);
  const std::int64_t width = size_of(cells.type);
  const auto blank = [&](std::int64_t row, std::int64_t first, std::int64_t end) {
    std::byte* const start = static_cast<std::byte*>(cells.first) + row * extent.cols() * width;
    for (std::int64_t col = first; col < end; ++col)
      std::memcpy(start + col * width, &bits, static_cast<std::size_t>(width));
  };
  const Box kept = inside.relative_to(extent);
  for (std::int64_t row = 0; row < extent.rows(); ++row) {
    blank(row, 0, row < kept.top || row >= kept.bottom ? kept.right : kept.left);
    blank(row, kept.right, extent.cols());
  }
}

// Each thread copies a tile's cells into a buffer of its own, calls the visitor, and copies the
// results into new tiles. So only one tile is pinned at a time, whatever the halo.
class VisitPass {
 public:
  VisitPass(Store& store, const VisitRequest& request, const Tiling& tiling)
      : store_(store),
        request_(request),
        tiling_(tiling),
        layout_(request, tiling.tile()),
        count_(options_.tiles ? options_.tiles->size() : tiling.size()),
        workers_(worker_count()),
        streams_(request.writes.size()) {}

  void run() {
    std::int64_t widest = 0;
    for (const GridState* grid : request_.reads) widest = std::max(widest, grid->slot_bytes());
    for (std::size_t i = 0; i < request_.writes.size(); ++i) {
      const VisitRequest::Output& output = request_.writes[i];
      widest = std::max(widest, output.grid->slot_bytes());
      for (const std::shared_ptr<TileSink>& sink : output.sinks)
        streams_[i].emplace_back(
            store_.tiers(), store_.peers(), *output.grid, [&] { return sink; }, options_.stop);
    }
    // With this many, a block's write is over before the block is needed again.
    const std::int64_t spare_blocks =
        2 * std::ssize(workers_) * std::int64_t{tiles_in_line} * (1 + std::ssize(request_.writes));
    host_.expect(widest, spare_blocks);
    store_.perform([&] {
      host_.set_aside(std::ssize(workers_) * layout_.bytes);
      for (std::size_t turn = 0; turn < count_; ++turn) {
        const std::size_t worker = next_worker();
        store_.check(options_.stop);
        host_.drop_backed_to_free(spare_blocks * widest);
        submit(options_.tiles ? (*options_.tiles)[turn] : turn, worker);
        workers_[worker].latest_turn = turn;
        if (options_.on_progress)
          options_.on_progress(static_cast<double>(turn + 1) / static_cast<double>(count_));
      }
    });
    for (auto& [place, tile] : made_) *place = std::move(tile);
  }

 private:
  struct Worker {
    std::unique_ptr<std::byte[]> buffer;
    // The last task of each tile that it has not finished.
    std::deque<Ticket> in_line;
    std::size_t latest_turn = 0;
  };

  // The buffers take at most half of what the budget has for cells.
  std::size_t worker_count() const {
    const std::int64_t fit = std::max<std::int64_t>(1, host_.cell_budget() / 2 / layout_.bytes);
    const std::int64_t least = least_visit_budget(layout_.bytes) - least_visit_budget(0);
    if (*store_.options().host_memory < least) {
      throw UsageError(fmt::format(
          "the host memory budget is too small to visit tiles of {}. The smallest that works is {} "
          "bytes ({}).",
          format_shape(tiling_.tile()), least, format_size(least)));
    }
    return std::min({static_cast<std::size_t>(fit), host_.visitor_count(), count_});
  }

  // Tiles differ in cost, so each goes to the thread with the fewest. That decides nothing about
  // the caches, whose counts therefore do not depend on timing.
  std::size_t next_worker() {
    for (Worker& worker : workers_)
      std::erase_if(worker.in_line, [](const Ticket& ticket) { return ticket.is_done(); });
    const auto chosen = std::ranges::min_element(workers_, {}, [](const Worker& worker) {
      return std::pair(worker.in_line.size(), worker.latest_turn);
    });
    if (chosen->in_line.size() >= tiles_in_line) chosen->in_line.front().wait();
    return static_cast<std::size_t>(chosen - workers_.begin());
  }

  void submit(std::size_t index, std::size_t number) {
    Worker& worker = workers_[number];
    Lane& lane = host_.visitor(number);
    if (!worker.buffer)
      worker.buffer =
          std::make_unique_for_overwrite<std::byte[]>(static_cast<std::size_t>(layout_.bytes));
    std::byte* const buffer = worker.buffer.get();
    VisitedTile tile{
        .index = index,
        .box = tiling_.box(index),
        .work = {buffer + layout_.work, static_cast<std::size_t>(options_.work_bytes)}};
    const Box extent = tile.box.grown(options_.halo);
    const Shape repeated{options_.wraps.rows ? options_.halo.rows : 0,
                         options_.wraps.cols ? options_.halo.cols : 0};
    const Box inside = extent.clipped(Box::of(tiling_.grid()).grown(repeated));
    for (std::size_t i = 0; i < request_.reads.size(); ++i) {
      const GridState& grid = *request_.reads[i];
      tile.reads.push_back({buffer + layout_.reads[i], grid.cell.type, extent.cells()});
      for (const Piece& piece : tiling_.pieces(inside)) {
        const Box part = piece.in_region.moved({inside.top, inside.left}).relative_to(extent);
        copy_out(store_.tiers(), lane, *grid.tiles[piece.tile], piece.in_tile,
                 {buffer + layout_.reads[i] + part.offset(extent.cols()) * grid.cell.bytes(),
                  extent.cols(), grid.cell.type});
      }
    }
    for (const std::size_t i : options_.read_once)
      host_.drop_if_backed(*request_.reads[i]->tiles[index]);
    for (std::size_t i = 0; i < request_.writes.size(); ++i) {
      tile.writes.push_back(
          {buffer + layout_.writes[i], request_.writes[i].grid->cell.type, tile.box.cells()});
    }
    lane.submit(
        {},
        [this, tile, extent, inside] {
          for (const VisitedCells& cells : tile.reads) blank_outside(cells, extent, inside);
          options_.visitor(tile);
          return nullptr;
        },
        "visit");
    for (std::size_t i = 0; i < request_.writes.size(); ++i)
      keep(i, index, lane, buffer + layout_.writes[i]);
    worker.in_line.push_back(lane.mark());
  }

  void keep(std::size_t output, std::size_t index, Lane& lane, const std::byte* cells) {
    GridState& grid = *request_.writes[output].grid;
    const bool is_kept = request_.writes[output].is_kept;
    if (!is_kept && streams_[output].empty()) return;
    const TileRef tile = store_.tiers().make_tile(grid, index);
    {
      const HostTier::Pin pin = host_.place(*tile);
      const auto copy = [cells, to = pin.block().place.host(), bytes = tile->bytes()] {
        std::memcpy(to, cells, static_cast<std::size_t>(bytes));
        return nullptr;
      };
      pin.block().note_write(lane.submit(pin.block().users, copy, "copy in"));
    }
    for (BlockStream& stream : streams_[output]) stream.add(index, tile);
    if (is_kept) made_.emplace_back(&grid.tiles[index], tile);
  }

  Store& store_;
  HostTier& host_ = store_.host();
  const VisitRequest& request_;
  const TileVisit& options_ = request_.options;
  const Tiling& tiling_;
  CallLayout layout_;
  std::size_t count_;
  std::vector<Worker> workers_;
  std::vector<std::list<BlockStream>> streams_;
  // The new tiles wait here, so that halos and a failure still find the old ones.
  std::vector<std::pair<TileRef*, TileRef>> made_;
};

void check_tiles(std::vector<std::size_t> tiles, const VisitRequest& request, std::size_t count) {
  std::ranges::sort(tiles);
  if (std::ranges::adjacent_find(tiles) != tiles.end() || (!tiles.empty() && tiles.back() >= count))
    throw UsageError(fmt::format("a visit's tiles must be distinct, and below {}.", count));
  for (const VisitRequest::Output& output : request.writes) {
    if (!output.sinks.empty() && tiles.size() < count)
      throw UsageError("a visit with sinks must take every tile.");
  }
}

}  // namespace

void perform_visit(Store& store, const VisitRequest& request) {
  std::vector<GridState*> grids = request.reads;
  for (const VisitRequest::Output& output : request.writes) grids.push_back(output.grid);
  require_one_shape(grids);
  const Tiling& tiling = grids.front()->tiling;
  const std::optional<std::vector<std::size_t>>& tiles = request.options.tiles;
  if (tiles) check_tiles(*tiles, request, tiling.size());
  for (const GridState* grid : tiles ? grids : request.reads) require_cells(*grid);
  VisitPass(store, request, tiling).run();
  for (const VisitRequest::Output& output : request.writes) {
    if (output.is_kept) output.grid->loss.reset();
  }
}

}  // namespace chunkrun
