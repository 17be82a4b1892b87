#include "multigrid/quad_maps.hpp"

#include <numeric>

namespace chunkrun::algorithms {
namespace {

// How a level is cut into tiles.
struct Cutting {
  Shape quads;
  Shape tile;
  /// That of the map's first output.
  Shape stored_tile;

  Shape index_of(const Box& stored) const {
    return {stored.top / stored_tile.rows, stored.left / stored_tile.cols};
  }
  Box quads_at(Shape index) const {
    return Box::of(tile)
        .moved({index.rows * tile.rows, index.cols * tile.cols})
        .clipped(Box::of(quads));
  }
};

// How a map takes one grid.
struct Access {
  Layout layout;
  std::int64_t margin = 0;
  Shape shift;

  Box box_at(const Cutting& cutting, Shape index) const {
    const Box quads = cutting.quads_at(index).grown({margin, margin});
    return layout.box_of(layout.margin > 0 ? quads : quads.moved(shift), index);
  }

  Planes planes_of(const MappedCells& cells) const {
    const Shape by = layout.margin > 0 ? shift : Shape();
    const Shape before = layout.shape_of({margin + by.rows, margin + by.cols});
    return {cells.buffer, cells.offset + before.rows * cells.box.cols() + before.cols,
            cells.box.cols()};
  }
};

}  // namespace

QuadMaps::QuadMaps(ChunkManager& manager, Shape tile, std::stop_token stop)
    : manager_(manager), tile_(tile), stop_(std::move(stop)) {
  for (const std::shared_ptr<Context>& context : manager.options().contexts)
    kernels_->emplace_back(*context);
}

Grid QuadMaps::create(Shape quads, Layout layout, ElementType type) const {
  const auto with_margins = [&](Shape cells) {
    return layout.shape_of({cells.rows + 2 * layout.margin * ceil_div(cells.rows, tile_.rows),
                            cells.cols + 2 * layout.margin * ceil_div(cells.cols, tile_.cols)});
  };
  return manager_.create_tiled(with_margins(quads), type, with_margins(tile_));
}

Pending<std::vector<std::uint64_t>> QuadMaps::queue(
    TileMap map, std::function<void(Kernels&, cl_command_queue, const MapLaunch&)> launch) const {
  map.stop = stop_;
  map.compile = [kernels = kernels_, launch = std::move(launch)](Context& /*context*/) {
    return [kernels, launch](cl_command_queue queue, const MapLaunch& tile) {
      launch((*kernels)[tile.device], queue, tile);
    };
  };
  return map_tiles(std::move(map));
}

Pending<std::vector<std::uint64_t>> QuadMaps::queue(QuadMap map) const {
  const Cutting cutting{map.quads.shape, tile_, map.writes.front().grid.tile()};
  const Box largest = cutting.quads_at({}).grown({map.margin, map.margin});
  const std::int64_t width = size_of(map.work_type);
  TileMap plain{
      .work_bytes = width * largest.cells() * std::reduce(map.work.begin(), map.work.end()),
      .word_count = map.adds_up ? 2 * sum_words : 0};
  std::vector<Access> reads;
  for (const QuadMap::Input& input : map.reads) {
    const bool is_gathered = input.layout.margin == 0;
    const Access access = reads.emplace_back(
        Access{input.layout, is_gathered ? map.margin : input.layout.margin, input.shift});
    plain.reads.push_back(
        {.grid = input.grid,
         .needs = [=](const Box& tile) { return access.box_at(cutting, cutting.index_of(tile)); },
         .wraps = map.quads.wraps,
         .outside = input.outside,
         .shape = is_gathered ? input.layout.shape_of(map.quads.shape) : input.grid.shape(),
         .is_consumed = input.is_consumed});
  }
  std::vector<Access> writes;
  for (const QuadMap::Output& output : map.writes) {
    writes.push_back({output.layout, output.layout.margin});
    plain.writes.push_back({output.grid});
  }
  const auto launch = [cutting, reads, writes, width, margin = map.margin,
                       work = std::move(map.work), on_tile = std::move(map.launch)](
                          Kernels& kernels, cl_command_queue queue, const MapLaunch& at) {
    QuadTile tile{.box = cutting.quads_at(cutting.index_of(at.writes.front().box)),
                  .kernels = &kernels,
                  .queue = queue,
                  .launch = &at};
    for (std::size_t i = 0; i < reads.size(); ++i)
      tile.reads.push_back(reads[i].planes_of(at.reads[i]));
    for (std::size_t i = 0; i < writes.size(); ++i)
      tile.writes.push_back(writes[i].planes_of(at.writes[i]));
    std::int64_t offset = at.work_offset / width;
    for (const std::int64_t planes : work) {
      const Access access{{planes}, margin};
      const Box box = access.layout.box_of(tile.box.grown({margin, margin}));
      tile.work.push_back(access.planes_of({at.work, offset, box}));
      offset += box.cells();
    }
    on_tile(tile);
  };
  return queue(std::move(plain), launch);
}

}  // namespace chunkrun::algorithms
