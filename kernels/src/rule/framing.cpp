#include "rule/framing.hpp"

#include <chunkrun/core/error.hpp>

namespace chunkrun {
namespace {

// Below this, the fused kernels' strips and the padding of rows are mostly waste.
constexpr std::int64_t thin_side = 16;
// A shorter grid is not worth a kernel of its own.
constexpr std::int64_t long_side = 4096;

// A long repeat on a small grid that wraps would spend its time on margins many grids wide.
Framing framing_for_passes(const Rule& rule, Shape grid, Shape tile) {
  const Footprint& footprint = rule.footprint;
  if (footprint.scratch_margin != Shape{} || rule.has_taps()) return {};
  return {.closes_rows =
              footprint.wraps_rows && tile.rows == grid.rows && footprint.reach.rows > grid.rows,
          .closes_cols =
              footprint.wraps_cols && tile.cols == grid.cols && footprint.reach.cols > grid.cols,
          .needs_general_kernel = true};
}

void frame(Rule& rule, const Framing& framing) {
  rule.framing = framing;
  if (framing.closes_rows) rule.footprint.wraps_rows = rule.has_row_seams = false;
  if (framing.closes_cols) rule.footprint.wraps_cols = rule.has_col_seams = false;
}

void frame(std::vector<Pass>& passes, const Framing& framing) {
  for (Pass& pass : passes) {
    frame(pass.body, framing);
    if (pass.part) frame(*(pass.part = std::make_shared<Rule>(*pass.part)), framing);
  }
}

Framing framing_for(const Rule& rule, Shape grid, Shape tile) {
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
  if (!framing.closes_rows && !framing.closes_cols) return std::nullopt;
  Rule result = rule;
  frame(result, framing);
  frame(result.passes, framing);
  return result;
}

Footprint outer_footprint(const Rule& rule) {
  Footprint footprint = rule.footprint;
  const Shape for_records = reach_of(rule.tally_passes);
  footprint.reach = {footprint.reach.rows + for_records.rows,
                     footprint.reach.cols + for_records.cols};
  if (rule.framing.closes_rows) footprint.reach.rows = 0;
  if (rule.framing.closes_cols) footprint.reach.cols = 0;
  footprint.packs_rows = rule.framing.packed_cols > 0;
  return footprint;
}

}  // namespace chunkrun
