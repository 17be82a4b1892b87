#pragma once

#include "multigrid/kernels.hpp"

namespace chunkrun::algorithms {

/// How a grid holds numbers for each quad.
struct Layout {
  std::int64_t planes = 1;
  /// 2 if it is a plain grid of the quads' cells.
  std::int64_t side = 1;
  /// Each tile keeps its own copy of this many quads round it, so that kernels can read it where it
  /// lies. Whatever writes the grid must write those too.
  std::int64_t margin = 0;

  Shape shape_of(Shape quads) const { return {quads.rows * side * planes, quads.cols * side}; }
  Box box_of(const Box& quads) const {
    return Box::of(shape_of(quads.shape())).moved(shape_of({quads.top, quads.left}));
  }
  /// Where the grid has those quads, which are all of one tile or of its margin.
  Box box_of(const Box& quads, Shape tile_index) const {
    return box_of(
        quads.moved({(2 * tile_index.rows + 1) * margin, (2 * tile_index.cols + 1) * margin}));
  }
};

/// What the cycle's kernels read of a grid that keeps a margin.
inline constexpr std::int64_t kept_margin = 2;
inline constexpr Layout as_cells{1, 2};

/// Those that cover so many cells.
constexpr Shape quads_of(Shape cells) {
  return {ceil_div(cells.rows, 2), ceil_div(cells.cols, 2)};
}

/// One level's quads.
struct Quads {
  Shape shape;
  Wraps wraps;
};

/// The launches that make one tile of a QuadMap.
class QuadTile {
 public:
  /// Where it is in the level.
  Box box;
  std::vector<Planes> reads;
  std::vector<Planes> writes;
  std::vector<Planes> work;

  /// Runs a kernel on the tile, and that many quads round it.
  template <class... Values>
  void run(const std::string& name, std::int64_t margin, const Values&... values) const {
    kernels->run(queue, name, Box::of(box.shape()).grown({margin, margin}), values...);
  }
  void add_up(const Planes& sums) const { kernels->add_up(queue, sums, box.shape(), *launch); }

  Kernels* kernels = nullptr;
  cl_command_queue queue = nullptr;
  const MapLaunch* launch = nullptr;
};

/// A map over one level's quads.
struct QuadMap {
  struct Input {
    Grid grid;
    Layout layout;
    bool is_consumed = false;
    /// From a tile's quads to this grid's.
    Shape shift;
    double outside = 0;
  };
  struct Output {
    Grid grid;
    Layout layout;
  };

  Quads quads;
  /// The quads round each tile that the work has, and the inputs that keep no margin.
  std::int64_t margin = 0;
  std::vector<Input> reads;
  std::vector<Output> writes;
  /// The planes of each array that the kernels need for themselves.
  std::vector<std::int64_t> work;
  ElementType work_type = ElementType::float32;
  bool adds_up = false;
  /// It is called after the map has been queued, and must own no grid.
  std::function<void(const QuadTile&)> launch;
};

/// Makes the multigrid's grids and maps on one manager.
class QuadMaps {
 public:
  /// `tile` is in quads. Compiles the kernels.
  QuadMaps(ChunkManager& manager, Shape tile, std::stop_token stop);

  Shape tile() const { return tile_; }
  Grid create(Shape quads, Layout layout, ElementType type = ElementType::float32) const;

  /// A failure is thrown by the next call that waits.
  Pending<std::vector<std::uint64_t>> queue(QuadMap map) const;
  /// The same for a map of another form, whose kernel and stop this fills in.
  Pending<std::vector<std::uint64_t>> queue(
      TileMap map, std::function<void(Kernels&, cl_command_queue, const MapLaunch&)> launch) const;

 private:
  ChunkManager& manager_;
  Shape tile_;
  std::stop_token stop_;
  std::shared_ptr<std::vector<Kernels>> kernels_ = std::make_shared<std::vector<Kernels>>();
};

}  // namespace chunkrun::algorithms
