#include <fmt/format.h>

#include <chunkrun/algorithms/drain.hpp>
#include <chunkrun/core/text.hpp>
#include <cmath>

#include "drainage/fill.hpp"
#include "drainage/flats.hpp"
#include "drainage/rivers.hpp"

namespace chunkrun::algorithms {
namespace {

constexpr double route_weight = 2;
constexpr double rivers_weight = 2;

constexpr std::int64_t routing_work = std::max(Router::work_per_cell, Rivers::work_per_cell + 1);

// The fill's tables have gone by the time that the others are made.
Needs needs_of(ElementType real) {
  constexpr std::int64_t most_read_and_written = 17;
  const Needs fill = fill_needs(real);
  return {std::max(fill.bytes_per_cell, routing_work + most_read_and_written),
          std::max(fill.bytes_per_slot, Router::bytes_per_slot + Rivers::bytes_per_slot)};
}

std::vector<Product> products_of(const OpenGridJob& open) {
  const ElementType counts = type_for_counts(open.shape());
  const auto called = [](const char* long_name) { return Attributes{{"long_name", long_name}}; };
  return {{"filled", open.type()},
          {"direction", ElementType::uint8, 255,
           called("D8 flow direction: 1 is east, 2 south-east and so on, and 0 an outlet")},
          {"accumulation", counts, 0, called("cells that drain through the cell")},
          {"basins", counts, 0, called("number of the drainage basin")}};
}

void write_directions(const Frame& frame, std::span<const Course> courses,
                      std::span<float> directions) {
  constexpr std::array<float, flat_course> codes{1, 2, 4, 8, 16, 32, 64, 128, 0, NAN};
  for (std::int64_t row = 0; row < frame.rows(); ++row) {
    const Course* const first = &courses[frame.at(row, 0)];
    std::transform(first, first + frame.cols(), directions.begin() + row * frame.cols(),
                   [&](Course course) { return codes[course]; });
  }
}

class Drainage {
 public:
  Drainage(const GridJob& job, OpenGridJob& open, const DrainOptions& options)
      : open_(open),
        needs_rivers_(open.wants("accumulation") || open.wants("basins")),
        needs_courses_(needs_rivers_ || open.wants("direction")),
        passes_(job, open, needs_of(open.type()),
                fill_weight + (needs_courses_ ? Router::survey_weight + route_weight : 0) +
                    (needs_rivers_ ? rivers_weight : 0)) {
    if (!needs_courses_) return;
    CellGeometry geometry = open.geometry();
    if (job.manager.on_warning && !options.cell_size)
      std::ranges::for_each(geometry.guesses, job.manager.on_warning);
    compass_.emplace(std::move(geometry), options.cell_size);
  }

  GridJobReport run() {
    for (std::int64_t slice = 0; slice < open_.slices(); ++slice) {
      if (!needs_courses_) {
        fill(slice);
        continue;
      }
      // Each stage's grids and tables go as soon as the next has what it needs.
      std::optional<Router> router(std::in_place, passes_, *compass_, fill(slice));
      counts_["flat_cells"] += router->flat_cells();
      Rivers rivers(passes_.rims(), *compass_);
      const Grid courses = route(slice, *router, rivers);
      router.reset();
      counts_["outlets"] += rivers.connect();
      if (needs_rivers_) follow(slice, courses, rivers);
    }
    return passes_.commit(counts_);
  }

 private:
  Grid fill(std::int64_t slice) {
    VisitOutput filled = passes_.product("filled", slice, open_.type());
    filled.is_kept = needs_courses_;
    counts_["raised_cells"] += fill_sinks(passes_, passes_.input(slice), filled);
    return filled.grid;
  }

  Grid route(std::int64_t slice, const Router& router, Rivers& rivers) {
    Grid kept = passes_.create(ElementType::uint8);
    passes_.make({.reads = {router.states()},
                  .writes = {{.grid = kept, .is_kept = needs_rivers_},
                             passes_.product("direction", slice, ElementType::float32)},
                  .work_per_cell = routing_work,
                  .weight = route_weight},
                 [&](const Frame& frame, const VisitedTile& tile, Arena arena) {
                   const std::span<Course> courses =
                       router.courses(frame, tile.reads[0].as<std::uint8_t>(), arena);
                   unframe(frame, courses, tile.writes[0].as<Course>());
                   write_directions(frame, courses, tile.writes[1].as<float>());
                   rivers.trace(frame, courses, arena);
                 });
    return kept;
  }

  void follow(std::int64_t slice, const Grid& courses, const Rivers& rivers) {
    const bool accumulates = open_.wants("accumulation");
    const bool numbers = open_.wants("basins");
    passes_.make({.reads = {courses},
                  .writes = {passes_.product("accumulation", slice, ElementType::float64),
                             passes_.product("basins", slice, ElementType::float64)},
                  .work_per_cell = routing_work,
                  .weight = rivers_weight},
                 [&](const Frame& frame, const VisitedTile& tile, Arena arena) {
                   const std::span<Course> own = framed(frame, tile.reads[0].as<Course>(), arena);
                   const std::span<double> none;
                   rivers.finish(frame, own, accumulates ? tile.writes[0].as<double>() : none,
                                 numbers ? tile.writes[1].as<double>() : none, arena);
                 });
  }

  OpenGridJob& open_;
  bool needs_rivers_;
  bool needs_courses_;
  Passes passes_;
  std::optional<Compass> compass_;
  std::map<std::string, std::int64_t> counts_;
};

bool is_length(double size) {
  return size > 0 && std::isfinite(size);
}

}  // namespace
}  // namespace chunkrun::algorithms

namespace chunkrun {

CellSize CellSize::parse(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, ',');
  const CellSize size{parse_real(parts.front()).value_or(0), parse_real(parts.back()).value_or(0)};
  if (parts.size() <= 2 && algorithms::is_length(size.east_west) &&
      algorithms::is_length(size.north_south))
    return size;
  throw UsageError(
      fmt::format("{} is not one or two lengths above 0, as in 30 or 30,20.", quote(text)));
}

GridJobReport drain(const GridJob& job, const DrainOptions& options) {
  using namespace algorithms;
  if (const CellSize size = options.cell_size.value_or(CellSize{});
      !is_length(size.east_west) || !is_length(size.north_south))
    throw UsageError("a cell's lengths must be finite, and above 0.");
  if (const Boundary sides = job.boundary.value_or(Boundary());
      sides.top.mode == EdgeMode::wrap && sides.left.mode == EdgeMode::wrap)
    throw UsageError("water needs an edge to leave by, so wrap just one axis, as in x=wrap.");
  OpenGridJob open(job);
  open.open_outputs(products_of(open));
  return Drainage(job, open, options).run();
}

}  // namespace chunkrun
