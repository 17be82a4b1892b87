#include "multigrid/hierarchy.hpp"

namespace chunkrun::algorithms {
namespace {

// As in algorithms/opencl.
constexpr std::int64_t coarse_planes = 13;
constexpr std::int64_t packed_planes = 12;
constexpr std::int64_t part_planes = 10;
enum Cells : cl_int { first_corners_and_easts, first_souths, centres, souths, easts };

constexpr Layout smoothed_layout{3};

}  // namespace

// A larger one takes longer to factorise, but saves levels and sees more of a coast.
std::int64_t coarsest_cells(Shape grid) {
  return std::clamp<std::int64_t>(grid.cells() / 48, 16, 4096);
}

Hierarchy::Hierarchy(const QuadMaps& maps, Quads finest, const Grid& codes)
    : maps_(maps), finest_(maps.create(finest.shape, finest_layout)) {
  Grid plain = coarsen(finest, {.grid = codes}, {finest_, finest_layout});
  Quads cells = finest;
  while (cells.shape.cells() > coarsest_cells(finest.shape * 2)) {
    const Shape before = cells.shape;
    plain = with_mended_seam(with_mended_seam(plain, cells, false), cells, true);
    const Quads quads{{ceil_div(before.rows, 2), ceil_div(before.cols, 2)}, cells.wraps};
    const Shape turn{cells.shape.rows - before.rows, cells.shape.cols - before.cols};
    const Layout layout{coarse_planes, 1, kept_margin + std::max(turn.rows, turn.cols)};
    const Level& level =
        levels_.emplace_back(Level{.quads = quads,
                                   .turn = turn,
                                   .layout = layout,
                                   .matrix = maps.create(quads.shape, layout),
                                   .smoothed = maps.create(quads.shape, smoothed_layout),
                                   .residual = maps.create(quads.shape, {}),
                                   .correction = maps.create(quads.shape, as_cells)});
    plain = coarsen(quads, {.grid = plain, .layout = {plain_planes, 2}, .shift = level.turn},
                    {level.matrix, level.layout});
    cells = quads;
  }
  std::vector<float> numbers(static_cast<std::size_t>(plain.shape().cells()));
  plain.read(Box::of(plain.shape()), numbers).get();
  direct_.emplace(cells.shape, numbers);
}

Grid Hierarchy::coarsen(Quads quads, QuadMap::Input input, const QuadMap::Output& matrix) const {
  const bool is_finest = input.layout.side == 1;
  Grid next = maps_.create(quads.shape, {plain_planes});
  input.is_consumed = true;
  const std::int64_t margin = matrix.layout.margin;
  const auto launch = [quads, is_finest, margin](const QuadTile& tile) {
    const Planes& a = tile.work[0];
    const Planes& ties = tile.work[1];
    const Planes& weights = tile.work[2];
    const Planes& parts = tile.work[3];
    const Shape end{quads.wraps.rows ? INT32_MAX : quads.shape.rows - tile.box.top,
                    quads.wraps.cols ? INT32_MAX : quads.shape.cols - tile.box.left};
    tile.run(is_finest ? "pack_finest" : "pack", margin + 2, tile.reads[0], a);
    tile.run("tie", margin + 1, a, ties);
    tile.run("adopt", margin, ties, weights, end);
    tile.run("multiply", 1, a, weights, parts);
    tile.run("assemble", 0, parts, tile.writes[0]);
    tile.run("keep", margin, is_finest ? tile.reads[0] : a, weights, tile.writes[1],
             cl_int{is_finest});
  };
  maps_.queue({.quads = quads,
               .margin = margin + (is_finest ? 3 : 2),
               .reads = {std::move(input)},
               .writes = {{next, {plain_planes}}, matrix},
               .work = {packed_planes, 2, 1, part_planes},
               .launch = launch});
  return next;
}

Grid Hierarchy::with_mended_seam(const Grid& plain, Quads& cells, bool is_down) const {
  bool& wraps = is_down ? cells.wraps.rows : cells.wraps.cols;
  std::int64_t& length = is_down ? cells.shape.rows : cells.shape.cols;
  if (!wraps || length % 2 == 0) return plain;
  const std::int64_t last = length - 1;
  const bool folds = length == 1;
  wraps = !folds;
  length += folds ? 0 : 1;
  Grid mended = maps_.create(cells.shape, {plain_planes});
  const auto launch = [is_down, last, folds](const QuadTile& tile) {
    const std::int64_t own = last - (is_down ? tile.box.top : tile.box.left);
    tile.run("mend_seam", 0, tile.reads[0], tile.writes[0], cl_int{is_down},
             static_cast<cl_int>(std::min<std::int64_t>(own, INT32_MAX)), cl_int{folds});
  };
  maps_.queue({.quads = cells,
               .margin = 1,
               .reads = {{plain, {plain_planes}, true}},
               .writes = {{mended, {plain_planes}}},
               .launch = launch});
  return mended;
}

void Hierarchy::descend(const Level& level, const Grid& rhs) const {
  const auto launch = [](const QuadTile& tile) {
    const Planes& a = tile.reads[0];
    const Planes& e = tile.work[0];
    tile.run("smooth", 2, a, tile.reads[1], e, first_corners_and_easts);
    tile.run("smooth", 1, a, tile.reads[1], e, first_souths);
    tile.run("smooth", 1, a, tile.reads[1], e, centres);
    tile.run("restrict_coarse", 0, a, e, tile.writes[0], tile.writes[1]);
  };
  maps_.queue({.quads = level.quads,
               .margin = 3,
               .reads = {{level.matrix, level.layout},
                         {.grid = rhs, .layout = as_cells, .shift = level.turn}},
               .writes = {{level.residual}, {level.smoothed, smoothed_layout}},
               .work = {4},
               .launch = launch});
}

// Its tiles are those of the level above, before the turn.
void Hierarchy::ascend(const Level& level, const Grid& rhs, const Grid& correction) const {
  const auto launch = [](const QuadTile& tile) {
    const Planes& a = tile.reads[0];
    const Planes& e = tile.work[0];
    tile.run("correct", 2, a, tile.reads[2], tile.reads[3], e);
    tile.run("smooth", 2, a, tile.reads[1], e, centres);
    tile.run("smooth", 1, a, tile.reads[1], e, souths);
    tile.run("smooth", 1, a, tile.reads[1], e, easts);
    tile.run("deliver", 0, a, tile.reads[1], e, tile.writes[0]);
  };
  const Shape back = level.turn * -1;
  maps_.queue({.quads = level.quads,
               .margin = 3,
               .reads = {{level.matrix, level.layout, false, back},
                         {rhs, as_cells, true},
                         {level.smoothed, smoothed_layout, true, back},
                         {correction, {}, true, back}},
               .writes = {{level.correction, as_cells}},
               .work = {4},
               .launch = launch});
}

Grid Hierarchy::cycle(const Grid& residual) {
  const auto rhs_of = [&](std::size_t level) {
    return level == 0 ? residual : levels_[level - 1].residual;
  };
  for (std::size_t level = 0; level < levels_.size(); ++level)
    descend(levels_[level], rhs_of(level));
  Grid correction = rhs_of(levels_.size());
  const Box all = Box::of(correction.shape());
  std::vector<float> cells(static_cast<std::size_t>(all.cells()));
  correction.read(all, cells).get();
  direct_->solve(cells);
  correction.write(all, cells).get();
  for (std::size_t level = levels_.size(); level-- > 0;) {
    ascend(levels_[level], rhs_of(level), correction);
    correction = levels_[level].correction;
  }
  return correction;
}

}  // namespace chunkrun::algorithms
