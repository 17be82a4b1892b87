#pragma once

#include <array>
#include <chunkrun/core/geometry.hpp>
#include <memory>
#include <variant>
#include <vector>

/// A step that one kernel cannot take is a list of passes. They hand values on in **planes**:
/// scratch buffers that reach past the grid's edges, and so need no boundaries.
namespace chunkrun {

struct Rule;

/// A set of offsets is bounded by a Box, in which this is the cell itself.
inline constexpr Box own_cell{0, 0, 1, 1};

/// The bounds of all that lies at `offsets` from a cell of `cells`.
constexpr Box spread(const Box& cells, const Box& offsets) {
  return {cells.top + offsets.top, cells.left + offsets.left, cells.bottom + offsets.bottom - 1,
          cells.right + offsets.right - 1};
}

constexpr Box bounds_of(const Box& a, const Box& b) {
  if (a.empty() || b.empty()) return a.empty() ? b : a;
  return {std::min(a.top, b.top), std::min(a.left, b.left), std::max(a.bottom, b.bottom),
          std::max(a.right, b.right)};
}

constexpr Shape larger(Shape a, Shape b) {
  return {std::max(a.rows, b.rows), std::max(a.cols, b.cols)};
}

/// A reflection turns an offset round, so a reach is the same both ways.
constexpr Shape reach_of(const Box& offsets) {
  if (offsets.empty()) return {};
  return {std::max(-offsets.top, offsets.bottom - 1), std::max(-offsets.left, offsets.right - 1)};
}

/// Where a part finds one of its fields.
struct Slot {
  bool is_plane = false;
  /// Among the planes, or the fields of the whole rule.
  std::size_t index = 0;

  bool operator==(const Slot&) const = default;
};

/// Folds the cells at listed offsets from one or two sources, as opencl/fold.cl describes.
struct FoldPass {
  enum class Kind { sum, min, max, weighted, paired, moments, median, percentile, mode };

  /// Partial folds. Moments have several planes, unless they are single cells.
  struct Source {
    std::vector<std::size_t> planes;
    /// The cells that each has taken.
    std::int64_t cells = 1;
    /// How many of the pass's terms are its, and their bounds.
    std::int64_t terms = 0;
    Box offsets;
  };

  /// The most terms of a box that one pass takes side by side.
  static constexpr std::int64_t longest_run = 48;

  Kind kind = Kind::sum;
  bool skips_nans = false;
  std::array<Source, 2> sources;
  std::vector<std::size_t> results;
  /// Where its terms are in the workspace.
  std::int64_t first_word = 0;
  /// From each of the first source's terms to the next, if they lie evenly along one axis.
  Shape step;
  /// A percentile's rank, or the factor of a paired sum.
  double number = 0;
};

/// Fills planes, at these offsets from the cells that its Pass is to compute.
struct PlanePass {
  std::variant<std::shared_ptr<Rule>, FoldPass> work;
  Box offsets;
};

struct Pass {
  /// Unless it is empty, the pass is a loop over it, and has nothing but `turns` and `depth`.
  std::vector<Pass> body;
  std::int64_t turns = 1;
  /// For a loop, how many of the program's repeats it is inside.
  std::int64_t depth = 0;

  std::vector<PlanePass> planes;
  /// Stages, which may be the whole body of a `repeat`, or else totals to tally.
  std::shared_ptr<Rule> part;
  /// Whether the part's steps are the turns of a `repeat`.
  bool is_repeat = false;
  /// How far one turn looks, and how far its planes go.
  Shape reach;
  Shape plane_margin;
};

/// Calls `visit(pass, times)` for each that is not a loop, with how often a step comes to it.
template <class Visit>
void for_each_pass(const std::vector<Pass>& passes, const Visit& visit, std::int64_t times = 1) {
  for (const Pass& pass : passes) {
    if (pass.body.empty()) {
      visit(pass, times);
    } else {
      for_each_pass(pass.body, visit, times * pass.turns);
    }
  }
}

inline Shape reach_of(const std::vector<Pass>& passes) {
  Shape reach;
  for_each_pass(passes, [&](const Pass& pass, std::int64_t times) {
    reach = {reach.rows + pass.reach.rows * pass.turns * times,
             reach.cols + pass.reach.cols * pass.turns * times};
  });
  return reach;
}

}  // namespace chunkrun
