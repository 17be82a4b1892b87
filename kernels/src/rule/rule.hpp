#pragma once

#include <chunkrun/kernels/stencil.hpp>

#include "language/program.hpp"
#include "rule/passes.hpp"

namespace chunkrun {

/// A distance towards each side.
struct SideReach {
  std::int64_t top = 0;
  std::int64_t bottom = 0;
  std::int64_t left = 0;
  std::int64_t right = 0;
  /// Towards the ends of a volume's line.
  std::int64_t front = 0;
  std::int64_t back = 0;

  bool is_zero() const { return top + bottom + left + right + front + back == 0; }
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
  /// Unless 0, windows span the axis, which wraps, and take only this margin for a step. Its passes
  /// renew the margin from the window's own cells whenever they have used it up.
  Shape renewed_margin;
};

/// A step or an init, with its params, types and boundaries settled, and all that the generator
/// derives from those. Its fields are the ones that it touches, numbered from 0.
///
/// If it has `passes`, it has no stages of its own. Its **parts** have them, and are rules too.
struct Rule {
  struct Stage {
    std::vector<Assignment> assignments;
    std::vector<NodeId> nodes;  ///< In the order of evaluation.
    std::vector<Read> reads;    ///< Sorted.
    SideReach side_reach;
    /// A reflection turns an offset round, so this is the same both ways.
    Shape reach;

    std::int64_t line_reach() const { return std::max(side_reach.front, side_reach.back); }
    /// Where a cell stands in `reads`.
    std::size_t read_index(const Read& read) const;
    bool assigns(std::size_t field) const;
  };

  /// A total, and where its words lie among those that are tallied with it.
  struct Total {
    TotalKind kind;
    NodeId value;
    std::size_t first_word;
    std::size_t end_word;
    /// For one that a step uses, where its value goes among the workspace's reals.
    std::size_t place = 0;
  };

  /// Works out the stages' reads, the cost and the footprint, but for the axes that wrap. A stage's
  /// `side_reach` can only grow.
  void analyse();

  std::size_t field_number(const std::string& name) const;
  /// How many of the first `stage_count` stages assign the field.
  std::int64_t writes(std::size_t field, std::size_t stage_count = limits::stages) const;
  /// How many cells along each side keep their values when the stage assigns the field.
  SideReach fixed_depths(const Stage& stage, std::size_t field) const;
  /// The farthest that any one stage looks.
  Shape longest_stage_reach() const;
  /// How far its stages together look along a volume's line.
  std::int64_t line_reach() const;
  /// Its reads, boundaries and footprint are then those of a grid of lines, as for Offset.
  bool is_volume() const { return program->is_volume; }
  bool is_plane(std::size_t field) const { return field < slots.size() && slots[field].is_plane; }
  bool assigns_planes(const Stage& stage) const;
  /// How many fields have a volume's lines closed into rings.
  std::int64_t fields_that_wrap_along_line() const;
  bool is_part_with_totals() const { return !slots.empty() && !totals.empty(); }
  /// Whether its kernels take the workspace and the counters.
  bool takes_extras() const;
  /// Whether it has a total that compares two steps.
  bool tallies_changes() const;
  bool has_taps() const { return !tapped_fields.empty(); }
  /// Whether its own kernels see to those, and not a part's.
  bool takes_taps() const { return has_taps() && !stages.empty(); }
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
  /// Whether any of the program's fields wraps along each axis, even one that this rule leaves out.
  bool may_wrap_rows = false;
  bool may_wrap_cols = false;
  /// Whether some fields wrap along an axis and others end there, in the midst of a window.
  bool has_row_seams = false;
  bool has_col_seams = false;
  /// About how many additions one update costs.
  double cost = 0;
  /// Those with sources or receivers. The last stage assigns them all.
  std::vector<std::size_t> tapped_fields;

  /// Those that its own kernel tallies.
  std::vector<Total> totals;
  std::vector<NodeId> total_nodes;
  std::vector<std::size_t> tallied_fields;
  std::int64_t check_every = 1;
  /// The stop test's totals, and each of the options' records'. All share one run of words.
  std::vector<Total> tested_totals;
  std::vector<std::vector<Total>> recorded_totals;
  std::size_t tallied_words = 0;

  std::vector<Pass> passes;
  /// For the records' totals that read neighbours.
  std::vector<Pass> tally_passes;
  /// In a part, one for each field.
  std::vector<Slot> slots;

  /// The first words of the workspace: room for totals' values, and then tables and terms.
  std::shared_ptr<const std::vector<std::uint64_t>> constants;
  /// For each of the tree's tables, its place among the workspace's reals.
  std::vector<std::int64_t> table_places;
  /// The part that tallies at each meeting of a step. Their words follow the constants.
  std::vector<std::shared_ptr<const Rule>> meetings;
  std::int64_t words_in_meeting = 0;
  /// As in Meetings. If the last pass's part has totals, those are the next step's first.
  bool looks_ahead = false;
};

/// About how many additions it takes.
double cost_of(const Node& node);

bool has_fixed_edge(const Boundary& boundary);

inline bool asks_for_taps(const StencilOptions& options) {
  return !options.sources.empty() || !options.receivers.empty();
}

}  // namespace chunkrun
