#include "rule/framing.hpp"

#include <chunkrun/core/error.hpp>

namespace chunkrun {
namespace {

// Below this, the fused kernels' strips and the padding of rows are mostly waste.
constexpr std::int64_t thin_side = 16;
// A shorter grid is not worth a kernel of its own.
constexpr std::int64_t long_side = 4096;

// A long repeat on a grid that wraps would spend its time on margins as wide as all its turns.
Framing framing_for_passes(const Rule& rule, Shape grid, Shape tile) {
  const auto margin_along = [&](std::int64_t Shape::*axis, bool wraps) {
    // This margin is enough for any fused launch.
    std::int64_t margin = 32;
    for_each_pass(rule.passes, [&](const Pass& pass, std::int64_t /*times*/) {
      margin = std::max(margin, pass.reach.*axis);
    });
    return wraps && tile.*axis == grid.*axis && rule.footprint.reach.*axis > 2 * margin ? margin
                                                                                        : 0;
  };
  return {.renewed_margin = {margin_along(&Shape::rows, rule.footprint.wraps_rows),
                             margin_along(&Shape::cols, rule.footprint.wraps_cols)}};
}

Framing framing_for(const Rule& rule, Shape grid, Shape tile) {
  if (rule.is_volume()) return {};
  if (const std::int64_t rows = rule.options.slice_rows; rows != 0) {
    if (rows < 0 || grid.rows % rows != 0 || tile.rows % rows != 0 || tile.cols != grid.cols)
      throw UsageError("a stack of slices needs a grid, and tiles, that hold whole slices.");
    if (rule.has_taps() || rule.tallied_words > 0)
      throw UsageError("a stack of slices can have no stop test, record, source or receiver.");
    if (!rule.passes.empty())
      throw UsageError("a stack of slices can have no total, repeat or large window.");
    return {.closes_rows = true,
            .closes_cols = true,
            .needs_general_kernel = rule.footprint.wraps_rows || rule.footprint.wraps_cols};
  }
  if (!rule.passes.empty()) return framing_for_passes(rule, grid, tile);
  if (rule.options.kernel != KernelChoice::automatic || !rule.tally_passes.empty()) return {};
  if (grid.rows < thin_side / 2 && grid.cols >= long_side && tile.rows == grid.rows &&
      !rule.has_taps())
    return {.closes_rows = true, .has_few_rows = true, .needs_general_kernel = true};
  if (grid.cols < thin_side && grid.rows >= long_side && tile.cols == grid.cols &&
      !rule.has_taps() && !rule.has_row_seams)
    return {.closes_cols = true, .packed_cols = grid.cols, .needs_general_kernel = true};
  return {};
}

}  // namespace

std::optional<Rule> framed(const Rule& rule, Shape grid, Shape tile) {
  const Framing framing = framing_for(rule, grid, tile);
  if (!framing.closes_rows && !framing.closes_cols && framing.renewed_margin == Shape{})
    return std::nullopt;
  Rule result = rule;
  result.framing = framing;
  if (framing.closes_rows) result.footprint.wraps_rows = result.has_row_seams = false;
  if (framing.closes_cols) result.footprint.wraps_cols = result.has_col_seams = false;
  return result;
}

Shape margin_of_step(const Rule& rule) {
  const Shape renewed = rule.framing.renewed_margin;
  const Shape reach = rule.footprint.reach;
  return {renewed.rows > 0 ? renewed.rows : reach.rows,
          renewed.cols > 0 ? renewed.cols : reach.cols};
}

Footprint outer_footprint(const Rule& rule) {
  Footprint footprint = rule.footprint;
  footprint.reach = margin_of_step(rule);
  const Shape for_records = reach_of(rule.tally_passes);
  footprint.reach = {footprint.reach.rows + for_records.rows,
                     footprint.reach.cols + for_records.cols};
  if (rule.framing.closes_rows) footprint.reach.rows = 0;
  if (rule.framing.closes_cols) footprint.reach.cols = 0;
  if (rule.framing.packed_cols > 0) footprint.packs_rows = true;
  return footprint;
}

}  // namespace chunkrun
