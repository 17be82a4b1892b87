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

cl_int is_wide(const Survey& survey) {
  return survey.cells.type() == ElementType::float64;
}

// Quads in one of the solver's tiles, and where the grid of values has them.
struct Part {
  Box quads;
  Box stored;
};

// Those that cover some cells, row by row.
std::vector<Part> parts_of(const Box& cells, Shape tile) {
  const Box all{cells.top / 2, cells.left / 2, ceil_div(cells.bottom, 2), ceil_div(cells.right, 2)};
  std::vector<Part> parts;
  for (std::int64_t down = all.top / tile.rows; down * tile.rows < all.bottom; ++down) {
    for (std::int64_t across = all.left / tile.cols; across * tile.cols < all.right; ++across) {
      const Box quads = Box::of(tile).moved({down * tile.rows, across * tile.cols}).clipped(all);
      parts.push_back({quads, kept_layout().box_of(quads, {down, across})});
    }
  }
  return parts;
}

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

  const Shape quads = quads_of(grid);
  System system{.quads = {quads, sides.wraps},
                .mean = mean,
                .unit = unit_for(size),
                .values = maps.create(quads, kept_layout(), ElementType::float64),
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
  // With no source, the solution lies among the known values, and so must what is left of its
  // error.
  if (!has_f) {
    std::vector<double> known = sides.anchors;
    if (survey.mean) known.insert(known.end(), {survey.least, survey.greatest});
    system.least = std::ranges::min(known);
    system.greatest = std::ranges::max(known);
  }

  QuadMap map{.quads = system.quads,
              .margin = kept_margin + 1,
              .reads = {{.grid = survey.cells, .layout = as_cells, .outside = NAN}},
              .writes = {{system.values, kept_layout()}, {system.codes}},
              .work = std::vector<std::int64_t>(has_f ? 2 : 1, vector_layout.planes),
              .work_type = ElementType::float64};
  if (has_f) map.reads.push_back({*statement.f, as_cells, true});
  if (const Layout layout = kept_layout(system.terms); system.terms > 0)
    map.writes.push_back({system.rhs.emplace(maps.create(quads, layout)), layout});
  const cl_long2 periods{{sides.wraps.rows ? quads.rows : 0, sides.wraps.cols ? quads.cols : 0}};
  map.launch = [sides, grid, is_wide = is_wide(survey), periods, mean, f_factor, unit = system.unit,
                terms = static_cast<cl_int>(system.terms)](const QuadTile& tile) {
    for (std::size_t i = 0; i < tile.reads.size(); ++i)
      tile.run("split", kept_margin + 1, tile.reads[i], tile.work[i], is_wide);
    tile.run("start", kept_margin, tile.work[0], tile.work.back(), tile.writes[0], tile.writes[1],
             tile.writes.back(), tile.box.shape(), cl_long2{{tile.box.top, tile.box.left}}, periods,
             cl_long2{{grid.rows, grid.cols}}, sides.seams, sides.mirrors, sides.links,
             sides.values, mean, unit, f_factor, terms);
  };
  maps.queue(std::move(map));
  return system;
}

// The result has the user's tiles, each of which may take its values from several of the solver's.
bool deliver(const QuadMaps& maps, const System& system, const Survey& survey, VisitOutput output) {
  const auto needs = [tile = maps.tile()](const Box& cells) {
    const std::vector<Part> parts = parts_of(cells, tile);
    const Box& first = parts.front().stored;
    const Box& last = parts.back().stored;
    return Box{first.top, first.left, last.bottom, last.right};
  };
  const auto launch = [tile = maps.tile(), is_wide = is_wide(survey), mean = system.mean,
                       per_unit = 1 / system.unit, least = system.least,
                       greatest = system.greatest](Kernels& kernels, cl_command_queue queue,
                                                   const MapLaunch& at) {
    const auto from = [](const MappedCells& cells, const Box& box) {
      const std::int64_t pitch = cells.box.cols();
      return Planes{cells.buffer, cells.offset + box.relative_to(cells.box).offset(pitch), pitch};
    };
    for (const auto& [quads, stored] : parts_of(at.writes[0].box, tile)) {
      const Box cells = as_cells.box_of(quads);
      kernels.run(queue, "finish", Box::of(quads.shape()), from(at.reads[0], cells),
                  from(at.reads[1], stored), from(at.writes[0], cells),
                  at.writes[0].box.relative_to(cells), mean, per_unit, least, greatest, is_wide,
                  at.work);
    }
  };
  TileMap map{.reads = {{.grid = survey.cells, .is_consumed = true},
                        {.grid = system.values, .needs = needs, .is_consumed = true}},
              .writes = {std::move(output)},
              .word_count = 1};
  return maps.queue(std::move(map), launch).get().front() == 0;
}

}  // namespace chunkrun::algorithms
