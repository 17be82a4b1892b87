#include "multigrid/system.hpp"

#include <cmath>

namespace chunkrun::algorithms {
namespace {

// A grid's sides as the kernel `start` takes them: top, bottom, left and right.
struct Sides {
  Sides(const Boundary& boundary, Shape grid)
      : wraps{boundary.top.mode == EdgeMode::wrap && grid.rows > 1,
              boundary.left.mode == EdgeMode::wrap && grid.cols > 1},
        seams{wraps.rows ? grid.rows % 2 : 0, wraps.cols ? grid.cols % 2 : 0} {
    std::size_t side = 0;
    for (const Edge& edge : {boundary.top, boundary.bottom, boundary.left, boundary.right}) {
      mirrors.s[side] = edge.mode == EdgeMode::mirror && (side < 2 ? grid.rows : grid.cols) > 1;
      // Past an odd side, the 0 is only half a cell away.
      links.s[side] = !is_anchor(edge) ? 0 : edge.mode == EdgeMode::odd ? 4 : 2;
      values.s[side] = edge.mode == EdgeMode::constant ? edge.value : 0;
      if (is_anchor(edge)) anchors.push_back(values.s[side]);
      ++side;
    }
  }

  Wraps wraps;
  Shape seams;
  cl_int4 mirrors{};
  cl_int4 links{};
  cl_double4 values{};
  std::vector<double> anchors;
};

}  // namespace

double unit_for(double size) {
  constexpr int most = 1000;
  return size > 0 ? std::ldexp(1.0, -std::clamp(std::ilogb(size) + 1, -most, most)) : 1;
}

System make_system(const QuadMaps& maps, const Statement& statement, const Survey& survey,
                   double dx) {
  const Shape grid = survey.cells.shape();
  Sides sides(statement.sides, grid);
  const double mean = survey.mean.value_or(sides.anchors.empty() ? 0 : sides.anchors.front());
  double size = dx * (dx * survey.largest_f);
  if (survey.mean) size = std::max({size, survey.greatest - mean, mean - survey.least});
  for (const double anchor : sides.anchors) size = std::max(size, std::abs(anchor - mean));
  if (!std::isfinite(size))
    throw UsageError("the known values, or f times the square of dx, are too large for float64.");

  const Shape quads{ceil_div(grid.rows, 2), ceil_div(grid.cols, 2)};
  System system{.quads = {quads, sides.wraps},
                .mean = mean,
                .unit = unit_for(size),
                .values = maps.create(quads, vector_layout, ElementType::float64),
                .codes = maps.create(quads, {})};
  for (std::size_t side = 0; side < 4; ++side)
    sides.values.s[side] =
        sides.links.s[side] == 0 ? 0 : (sides.values.s[side] - mean) * system.unit;

  // One term holds an f of float32 exactly. Two hold anything else to 48 bits.
  const bool has_f = survey.largest_f > 0;
  double f_factor = has_f ? -2 * (dx * (dx * system.unit)) : 0;
  if (!sides.anchors.empty() || (has_f && statement.f->type() == ElementType::float64)) {
    system.terms = 2;
    system.rhs_factor = 1;
  } else if (has_f) {
    system.terms = 1;
    system.rhs_factor = f_factor / unit_for(survey.largest_f);
    f_factor = unit_for(survey.largest_f);
  }
  if (!std::isfinite(f_factor)) throw UsageError("dx is too large beside f for float64.");

  constexpr Layout as_cells{1, 2};
  QuadMap map{.quads = system.quads,
              .margin = 1,
              .reads = {{.grid = survey.cells, .layout = as_cells, .outside = NAN}},
              .writes = {{system.values, vector_layout}, {system.codes}}};
  if (has_f) map.reads.push_back({*statement.f, as_cells, true});
  if (const Layout layout{4 * system.terms}; system.terms > 0)
    map.writes.push_back({system.rhs.emplace(maps.create(quads, layout)), layout});
  map.launch = [sides, grid, mean, f_factor, unit = system.unit,
                terms = static_cast<cl_int>(system.terms)](const QuadTile& tile) {
    tile.run("start", 0, tile.reads[0], tile.reads.back(), tile.writes[0], tile.writes[1],
             tile.writes.back(), cl_long2{{tile.box.top, tile.box.left}},
             cl_long2{{grid.rows, grid.cols}}, sides.seams, sides.mirrors, sides.links,
             sides.values, mean, unit, f_factor, terms);
  };
  maps.queue(std::move(map));
  return system;
}

void deliver(const QuadMaps& maps, const System& system, const Survey& survey, VisitOutput output) {
  const auto quads_of = [](const Box& box) {
    return Box{box.top / 2, box.left / 2, ceil_div(box.bottom, 2), ceil_div(box.right, 2)};
  };
  const auto needs = [quads_of](const Box& tile) { return vector_layout.box_of(quads_of(tile)); };
  const auto launch = [quads_of, mean = system.mean, per_unit = 1 / system.unit](
                          Kernels& kernels, cl_command_queue queue, const MapLaunch& tile) {
    const auto whole = [](const MappedCells& cells) {
      return Planes{cells.buffer, cells.offset, cells.box.cols()};
    };
    const Box& box = tile.writes[0].box;
    kernels.run(queue, "finish", Box::of(quads_of(box).shape()), whole(tile.reads[0]),
                whole(tile.reads[1]), whole(tile.writes[0]),
                Box::of(box.shape()).moved({box.top % 2, box.left % 2}), mean, per_unit);
  };
  maps.queue({.reads = {{.grid = survey.cells, .is_consumed = true},
                        {.grid = system.values, .needs = needs, .is_consumed = true}},
              .writes = {std::move(output)}},
             launch)
      .get();
}

}  // namespace chunkrun::algorithms
