#include "multigrid/quad_maps.hpp"

#include <numeric>

namespace chunkrun::algorithms {
namespace {

Box quads_of(const Box& box, Layout layout) {
  const Shape each = layout.shape_of({1, 1});
  return {box.top / each.rows, box.left / each.cols, box.bottom / each.rows, box.right / each.cols};
}

Planes planes_of(const MappedCells& cells, Layout layout, std::int64_t margin) {
  const Shape before = layout.shape_of({margin, margin});
  return {cells.buffer, cells.offset + before.rows * cells.box.cols() + before.cols,
          cells.box.cols()};
}

template <class Item>
std::vector<Layout> layouts_of(const std::vector<Item>& items) {
  std::vector<Layout> layouts(items.size());
  std::ranges::transform(items, layouts.begin(), &Item::layout);
  return layouts;
}

}  // namespace

QuadMaps::QuadMaps(ChunkManager& manager, Shape tile, ElementType type, std::stop_token stop)
    : manager_(manager), tile_(tile), stop_(std::move(stop)) {
  for (const std::shared_ptr<Context>& context : manager.options().contexts)
    kernels_->emplace_back(*context, type);
}

Grid QuadMaps::create(Shape quads, Layout layout, ElementType type) const {
  return manager_.create_tiled(layout.shape_of(quads), type, layout.shape_of(tile_));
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
  const Shape margin{map.margin, map.margin};
  const Layout first = map.writes.front().layout;
  const Box largest = Box::of(tile_).clipped(Box::of(map.quads.shape)).grown(margin);
  TileMap plain{.work_bytes = 4 * largest.cells() * std::reduce(map.work.begin(), map.work.end()),
                .word_count = map.adds_up ? 2 * sum_words : 0};
  for (const QuadMap::Input& input : map.reads) {
    const auto needs = [first, margin, layout = input.layout, by = input.shift](const Box& tile) {
      return layout.box_of(quads_of(tile, first).grown(margin).moved(by));
    };
    plain.reads.push_back({.grid = input.grid,
                           .needs = needs,
                           .wraps = map.quads.wraps,
                           .outside = input.outside,
                           .shape = input.layout.shape_of(map.quads.shape),
                           .is_consumed = input.is_consumed});
  }
  for (const QuadMap::Output& output : map.writes) plain.writes.push_back({output.grid});
  return queue(std::move(plain),
               [margin, reads = layouts_of(map.reads), writes = layouts_of(map.writes),
                work = std::move(map.work), launch = std::move(map.launch)](
                   Kernels& kernels, cl_command_queue queue, const MapLaunch& at) {
                 QuadTile tile{.box = quads_of(at.writes.front().box, writes.front()),
                               .kernels = &kernels,
                               .queue = queue,
                               .launch = &at};
                 for (std::size_t i = 0; i < reads.size(); ++i)
                   tile.reads.push_back(planes_of(at.reads[i], reads[i], margin.rows));
                 for (std::size_t i = 0; i < writes.size(); ++i)
                   tile.writes.push_back(planes_of(at.writes[i], writes[i], 0));
                 std::int64_t offset = at.work_offset / 4;
                 for (const std::int64_t planes : work) {
                   const Box box = Layout{planes}.box_of(tile.box.grown(margin));
                   tile.work.push_back(planes_of({at.work, offset, box}, {planes}, margin.rows));
                   offset += box.cells();
                 }
                 launch(tile);
               });
}

}  // namespace chunkrun::algorithms
