#include <fmt/format.h>

#include <bit>
#include <chunkrun/algorithms/coarsen.hpp>
#include <chunkrun/api/asked_for.hpp>
#include <chunkrun/api/choices.hpp>
#include <chunkrun/core/quantities.hpp>
#include <cmath>

#include "coarsening/stage.hpp"

namespace chunkrun::algorithms {
namespace {

// A mean is a real. Other folds of integers stay integers, and a sum widens to int64.
Product product_of(const GridJob& job, const OpenGridJob& open, BlockFold with, Shape block) {
  Product product{.name = job.input.field.empty() ? "u" : job.input.field,
                  .type = open.type(),
                  .block = block,
                  .blends_cells = with == BlockFold::mean || with == BlockFold::sum};
  if (!open.integer_type() || with == BlockFold::mean) return product;
  product.type = with == BlockFold::sum ? ElementType::int64 : *open.integer_type();
  if (open.nodata() && !asked_for(product.name, job.output_types, job.output_type))
    product.nodata = with == BlockFold::sum ? INT64_MIN : *open.nodata();
  return product;
}

// Each tile is used once, so it can be larger than a run's, and small ones are slow to read and to
// launch. Narrow and vast grids keep the manager's own choice.
ManagerOptions with_large_tiles(ManagerOptions options, Shape grid, ElementType type) {
  const std::int64_t budget =
      std::min(options.host_memory.value(), options.device_memory.value_or(INT64_MAX));
  const std::int64_t most_cells =
      std::min(budget / 24 / size_of(type), std::max<std::int64_t>(grid.cells() / 64, 1 << 18));
  Shape tile{1024, 1024};
  while (tile.cells() > std::max<std::int64_t>(most_cells, 16 * 16))
    (tile.rows < tile.cols ? tile.cols : tile.rows) /= 2;
  if (grid.cells() <= most_cells) tile = grid;
  if (!options.tile && tile.rows <= grid.rows && tile.cols <= grid.cols &&
      tile.cells() > grid.cells() >> 18)
    options.tile = tile;
  return options;
}

class Coarsening {
 public:
  Coarsening(const GridJob& job, OpenGridJob& open, const Product& product, BlockFold with)
      : job_(job),
        open_(open),
        name_(product.name),
        first_{{open.shape().rows, product.block.rows},
               {open.shape().cols, product.block.cols},
               with,
               open.type(),
               is_integer(product.type) ? 0x1p53 : NAN},
        manager_(with_large_tiles(open.manager_options(), open.shape(), open.type())) {}

  GridJobReport run() {
    for (std::int64_t slice = 0; slice < open_.slices(); ++slice) fold(slice);
    if (const auto& warn = job_.manager.on_warning; warn && is_inexact_)
      warn(
          "some results reach 2^53, past which whole numbers are rounded to even ones or coarser.");
    const Statistics statistics = manager_.statistics().get();
    GridJobReport report = open_.commit();
    report.tile = tile_;
    report.counts = {{"block_rows", ceil_div(first_.rows.side, first_.rows.block)},
                     {"block_columns", ceil_div(first_.cols.side, first_.cols.block)}};
    report.statistics = statistics;
    return report;
  }

 private:
  void fold(std::int64_t slice) {
    std::vector<Grid> grids{manager_.attach(open_.source(slice))};
    tile_ = grids.front().tile();
    for (Stage stage = first_; !grids.empty(); stage = stage.next())
      grids = map(stage, grids, slice);
  }

  // For each of its tiles, the map reads or writes up to as many bytes as one of the input's has.
  Grid create(const Stage& stage, const std::vector<Grid>& grids) {
    // Powers of two line up with an output's chunks.
    const auto side_within = [](std::int64_t most, std::int64_t whole) {
      const auto power = std::bit_floor(static_cast<std::uint64_t>(most) | 1);
      return most >= whole ? whole : static_cast<std::int64_t>(power);
    };
    const Shape shape = stage.new_shape();
    const std::int64_t cols = side_within(ceil_div(tile_.cols, stage.cols.length), shape.cols);
    const std::int64_t cell_bytes =
        std::max(std::ssize(grids) * stage.rows.length * stage.cols.length * size_of(stage.type),
                 size_of(stage.new_type()));
    const std::int64_t rows = ceil_div(tile_.cells() * size_of(open_.type()), cols * cell_bytes);
    return manager_.create_tiled(shape, stage.new_type(), {side_within(rows, shape.rows), cols});
  }

  // Returns the grids that the next stage reads, if there is one.
  std::vector<Grid> map(const Stage& stage, const std::vector<Grid>& grids, std::int64_t slice) {
    TileMap map{
        .compile = std::bind_front(&Stage::compile, stage), .word_count = 1, .stop = job_.stop};
    for (const Grid& grid : grids) {
      map.reads.push_back(
          {.grid = grid, .needs = std::bind_front(&Stage::box_for, stage), .is_consumed = true});
    }
    std::vector<Grid> made;
    if (stage.is_last()) {
      map.writes = {{create(stage, grids), open_.sinks(name_, slice), false}};
    } else {
      while (std::ssize(made) < (stage.adds() ? 2 : 1))
        map.writes.push_back({made.emplace_back(create(stage, grids))});
    }
    // The later stages take next to no time.
    if (job_.on_progress && stage.is_first) {
      map.on_progress = [this, slice](double share) {
        job_.on_progress((static_cast<double>(slice) + share) /
                         static_cast<double>(open_.slices()));
      };
    }
    is_inexact_ |= map_tiles(std::move(map)).get().front() != 0;
    return made;
  }

  const GridJob& job_;
  OpenGridJob& open_;
  std::string name_;
  Stage first_;
  ChunkManager manager_;
  Shape tile_;
  bool is_inexact_ = false;
};

}  // namespace
}  // namespace chunkrun::algorithms

namespace chunkrun {

BlockFold parse_block_fold(std::string_view name) {
  return static_cast<BlockFold>(index_of_choice(name, {"mean", "min", "max", "sum"}));
}

DeviceNeeds CoarsenOptions::needs() const {
  return {algorithms::Stage{.with = with}.new_type()};
}

GridJobReport coarsen(const GridJob& job, const CoarsenOptions& options) {
  using namespace algorithms;
  if (std::min(options.by.rows, options.by.cols) < 1)
    throw UsageError(fmt::format("a block cannot be {}.", format_shape(options.by)));
  if (job.boundary) throw UsageError("blocks end where the grid does, so there is no boundary.");
  OpenGridJob open(job);
  const Product product = product_of(
      job, open, options.with,
      {std::min(options.by.rows, open.shape().rows), std::min(options.by.cols, open.shape().cols)});
  open.open_outputs({product});
  return Coarsening(job, open, product, options.with).run();
}

}  // namespace chunkrun
