#pragma once

#include <chunkrun/kernels/stencil.hpp>

#include "program.hpp"

namespace chunkrun {

/// How far a rule looks towards each side.
struct SideReach {
  std::int64_t top = 0;
  std::int64_t bottom = 0;
  std::int64_t left = 0;
  std::int64_t right = 0;
};

/// Simultaneous assignments with all that the generator derives from them. Its fields are those
/// that the assignments touch, numbered from 0.
struct Rule {
  /// One of the condition's totals, and where its words lie among them all.
  struct Total {
    TotalKind kind;
    NodeId value;
    std::size_t first_word;
    std::size_t end_word;
  };

  /// Throws UsageError if the options are not valid.
  Rule(std::shared_ptr<const Program> parsed, const std::vector<Assignment>& assigned,
       const std::vector<double>& param_values, const StencilOptions& chosen, bool may_stop);

  const Tree& tree() const { return program->tree; }
  /// Where a cell, or the node of the tree that reads it, stands in `reads`.
  std::size_t read_index(const Read& read) const;
  std::size_t read_index(const Node& node) const;
  std::size_t field_number(std::size_t program_field) const;
  /// How many cells along each side keep their values.
  SideReach fixed_depths() const;
  bool has_fixed_edge() const;
  /// `depth`, or the caller's limit on fused steps if that is lower.
  std::int64_t within_fusing_limit(std::int64_t depth) const {
    return options.most_fused_steps > 0 ? std::min(depth, options.most_fused_steps) : depth;
  }

  std::shared_ptr<const Program> program;
  StencilOptions options;
  std::vector<std::string> field_names;
  Footprint footprint;
  SideReach side_reach;
  std::vector<Assignment> assignments;    ///< By the rule's own field numbers.
  std::vector<NodeId> nodes;              ///< In the order of evaluation.
  std::vector<Read> reads;                ///< Sorted, by the rule's own field numbers.
  std::map<std::int64_t, double> params;  ///< Those in use, by their index in the program.
  /// About how many additions one update costs.
  double cost = 0;
  std::vector<double> all_params;
  /// Empty unless the rule has a stop test.
  std::vector<Total> totals;
  std::vector<NodeId> total_nodes;
  std::vector<std::size_t> tallied_fields;

 private:
  void lay_out_totals();

  std::vector<std::size_t> program_fields_;
};

}  // namespace chunkrun
