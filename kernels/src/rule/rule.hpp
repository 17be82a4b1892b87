#pragma once

#include <chunkrun/kernels/stencil.hpp>

#include "language/program.hpp"

namespace chunkrun {

/// A distance towards each side.
struct SideReach {
  std::int64_t top = 0;
  std::int64_t bottom = 0;
  std::int64_t left = 0;
  std::int64_t right = 0;

  bool is_zero() const { return top + bottom + left + right == 0; }
};

/// How windows lie on a grid of an unusual shape.
struct Framing {
  /// Whether each window spans the axis, of the grid or of a slice. It then needs no margin, and
  /// the kernel itself wraps round.
  bool closes_rows = false;
  bool closes_cols = false;
  /// Whether most cells are near the top or the bottom.
  bool has_few_rows = false;
  /// Unless 0, the grid has only this many columns, and windows' rows lie without gaps.
  std::int64_t packed_cols = 0;
  bool needs_general_kernel = false;
};

/// A step or an init, with its params, types and boundaries settled, and all that the generator
/// derives from those. Its fields are the ones that it touches, numbered from 0.
struct Rule {
  struct Stage {
    std::vector<Assignment> assignments;
    std::vector<NodeId> nodes;  ///< In the order of evaluation.
    std::vector<Read> reads;    ///< Sorted.
    SideReach side_reach;
    /// A reflection turns an offset round, so this is the same both ways.
    Shape reach;

    /// Where a cell stands in `reads`.
    std::size_t read_index(const Read& read) const;
    bool assigns(std::size_t field) const;
  };

  /// One of the condition's totals, and where its words lie among them all.
  struct Total {
    TotalKind kind;
    NodeId value;
    std::size_t first_word;
    std::size_t end_word;
  };

  /// Both throw UsageError if the options do not suit the program.
  static Rule of_step(std::shared_ptr<const Program> program, std::vector<double> param_values,
                      StencilOptions options, std::int64_t check_every);
  static Rule of_init(std::shared_ptr<const Program> program, const Assignment& init,
                      std::vector<double> param_values, StencilOptions options);

  std::size_t field_number(const std::string& name) const;
  /// How many of the first `stage_count` stages assign the field.
  std::int64_t writes(std::size_t field, std::size_t stage_count = limits::stages) const;
  /// How many cells along each side keep their values when the stage assigns the field.
  SideReach fixed_depths(const Stage& stage, std::size_t field) const;
  /// The farthest that any one stage looks.
  Shape longest_stage_reach() const;
  bool uses(Op op) const;
  bool has_taps() const { return !tapped_fields.empty(); }
  /// `depth`, or the caller's limit on fused steps if that is lower.
  std::int64_t within_fusing_limit(std::int64_t depth) const {
    return options.most_fused_steps > 0 ? std::min(depth, options.most_fused_steps) : depth;
  }

  std::shared_ptr<const Program> program;
  std::vector<double> program_params;
  StencilOptions options;
  /// Rules that have one and the same are equal.
  std::string key;
  Framing framing;

  Tree tree;
  std::vector<double> params;  ///< Of `tree`.
  std::vector<Stage> stages;
  std::vector<std::string> field_names;
  std::vector<Boundary> boundaries;
  std::vector<std::optional<ElementType>> stored_types;
  Footprint footprint;
  /// Whether some fields wrap along an axis and others end there, in the midst of a window.
  bool has_row_seams = false;
  bool has_col_seams = false;
  /// About how many additions one update costs.
  double cost = 0;
  /// Those with sources or receivers. The last stage assigns them all.
  std::vector<std::size_t> tapped_fields;

  /// Empty unless the rule has a stop test.
  std::vector<Total> totals;
  std::vector<NodeId> total_nodes;
  std::vector<std::size_t> tallied_fields;
  std::int64_t check_every = 1;
};

}  // namespace chunkrun
