#pragma once

#include "lowering/pass_builder.hpp"

namespace chunkrun {

/// A step in expanded expressions.
struct StepDraft {
  /// The stages from `first_stage` up to `end_stage`, more than once.
  struct Loop {
    std::size_t first_stage;
    std::size_t end_stage;
    std::int64_t turns;
    /// How many of the program's repeats it is inside.
    std::int64_t depth;
  };

  /// Numbered as in the program.
  std::vector<StageDraft> stages;
  std::vector<Loop> loops;  ///< In the order in which they open.
  std::vector<Condition::Total> tested;
  /// For each of the options' records.
  std::vector<std::vector<Condition::Total>> recorded;
};

/// Gives a rule that has its fields all the rest: its stages, or else its passes. Throws
/// UsageError.
void build_step(Rule& rule, const StepDraft& step, const Expanded& source);

}  // namespace chunkrun
