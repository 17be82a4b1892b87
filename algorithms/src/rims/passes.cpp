#include "rims/passes.hpp"

#include <fmt/format.h>

#include <chunkrun/core/quantities.hpp>

namespace chunkrun::algorithms {
namespace {

// The best first. Smaller tiles keep a core's work in its cache, and larger ones have less rim.
constexpr std::array tile_sides{512, 256, 1024, 128, 2048, 64, 4096, 32, 8192, 16384};

std::int64_t table_bytes(const Rims& rims, Needs needs) {
  return static_cast<std::int64_t>(rims.size()) * needs.bytes_per_slot + needs.fixed_bytes;
}

std::int64_t cells_with_rings(const Rims& rims) {
  return Box::of(rims.tile()).grown({2, 2}).cells();
}

std::int64_t visit_bytes(const Rims& rims, Needs needs) {
  return std::max(
      least_visit_budget(cells_with_rings(rims) * needs.bytes_per_cell + Arena::slack_bytes),
      needs.least_for_tiles);
}

bool can_be_indexed(const Rims& rims) {
  return rims.size() < no_index && rims.frame(0).size() < no_index / 4;
}

Wraps only_wraps_of(const Boundary& sides) {
  sides.check();
  for (const Edge& edge : {sides.top, sides.bottom, sides.left, sides.right}) {
    if (edge.mode == EdgeMode::wrap || edge.mode == Edge().mode) continue;
    throw UsageError("this job's only boundary is wrap, as in x=wrap. Other sides end the grid.");
  }
  return wraps_of(sides);
}

std::vector<Rims> candidates(Shape grid, Wraps wraps, std::optional<Shape> asked) {
  if (asked && std::min(asked->rows, asked->cols) < 1)
    throw UsageError(fmt::format("a tile cannot be {}.", format_shape(*asked)));
  if (asked) return {{grid, *asked, wraps}};
  std::vector<Rims> all;
  all.reserve(tile_sides.size());
  // The tiles of a narrow grid keep their area.
  for (const std::int64_t side : tile_sides) {
    const auto longest = [&](std::int64_t other) {
      return side * side /
             static_cast<std::int64_t>(
                 std::bit_ceil(static_cast<std::uint64_t>(std::min(side, other))));
    };
    all.emplace_back(grid, Shape{longest(grid.cols), longest(grid.rows)}, wraps);
  }
  return all;
}

Rims choose_tiles(Shape grid, Wraps wraps, const ManagerOptions& options, Needs needs) {
  const std::int64_t budget = options.host_memory.value();
  std::vector<Rims> all = candidates(grid, wraps, options.tile);
  std::erase_if(all, std::not_fn(can_be_indexed));
  if (all.empty()) {
    throw UsageError(fmt::format(
        "the tiles of the {} grid would have too many cells, or too many on their rims.",
        format_shape(grid)));
  }
  for (const Rims& rims : all) {
    if (std::max(table_bytes(rims, needs), visit_bytes(rims, needs)) <= budget / 3 &&
        cells_with_rings(rims) <= needs.most_tile_cells)
      return rims;
  }
  const auto total = [&](const Rims& rims) {
    return table_bytes(rims, needs) + visit_bytes(rims, needs);
  };
  const Rims& leanest = *std::ranges::min_element(all, {}, total);
  if (total(leanest) <= budget) return leanest;
  const std::int64_t enough = OpenGridJob::budget_to_leave(total(leanest));
  throw UsageError(
      fmt::format("the host memory budget is too small for tiles of {} and their rims. One that "
                  "works is {} bytes ({}).",
                  format_shape(leanest.tile()), enough, format_size(enough)));
}

ManagerOptions beside_tables(ManagerOptions options, Shape tile, std::int64_t bytes) {
  options.tile = tile;
  options.host_memory = options.host_memory.value() - bytes;
  return options;
}

}  // namespace

Passes::Passes(const GridJob& job, OpenGridJob& open, Needs needs, double weight,
               std::optional<Wraps> wraps)
    : job_(job),
      open_(open),
      rims_(choose_tiles(open.shape(),
                         wraps ? *wraps : only_wraps_of(job.boundary.value_or(Boundary())),
                         open.manager_options(), needs)),
      table_bytes_(table_bytes(rims_, needs)),
      manager_(beside_tables(open.manager_options(), rims_.tile(), table_bytes_)),
      all_weight_(weight * static_cast<double>(open.slices())) {}

bool Passes::has_room(std::int64_t bytes_per_cell) const {
  return rims_.grid().cells() * bytes_per_cell <= manager_.options().host_memory.value() / 2;
}

void Passes::make(Pass pass, const Visitor& visitor) {
  const auto frame_cells = static_cast<std::int64_t>(rims_.frame(0).size());
  TileVisit visit{.reads = std::move(pass.reads),
                  .read_once = std::move(pass.read_once),
                  .halo = pass.halo,
                  .wraps = rims_.wraps(),
                  .writes = std::move(pass.writes),
                  .tiles = std::move(pass.tiles),
                  .work_bytes = frame_cells * pass.work_per_cell + Arena::slack_bytes,
                  .visitor =
                      [&](const VisitedTile& tile) {
                        visitor({tile.index, tile.box}, tile, Arena(tile.work));
                      },
                  .stop = job_.stop};
  if (job_.on_progress) {
    visit.on_progress = [&](double share) {
      job_.on_progress(std::min((weight_done_ + share * pass.weight) / all_weight_, 1.0));
    };
  }
  visit_tiles(std::move(visit)).get();
  weight_done_ += pass.weight;
}

void Passes::add_progress(double weight) {
  weight_done_ += weight;
  if (job_.on_progress) job_.on_progress(std::min(weight_done_ / all_weight_, 1.0));
}

GridJobReport Passes::commit(std::map<std::string, std::int64_t> counts) {
  const Statistics statistics = manager_.statistics().get();
  GridJobReport report = open_.commit();
  report.tile = rims_.tile();
  report.counts = std::move(counts);
  report.statistics = statistics;
  report.statistics.host_budget_bytes += table_bytes_;
  report.statistics.host_peak_bytes += table_bytes_;
  return report;
}

Wraps wraps_of(const Boundary& sides) {
  return {sides.top.mode == EdgeMode::wrap, sides.left.mode == EdgeMode::wrap};
}

ElementType type_for_counts(Shape grid) {
  // The type's greatest value often stands for missing cells.
  return grid.cells() < UINT32_MAX ? ElementType::uint32 : ElementType::uint64;
}

}  // namespace chunkrun::algorithms
