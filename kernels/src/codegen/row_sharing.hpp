#pragma once

#include "rule/rule.hpp"

namespace chunkrun {

/// A stage for a few cells side by side, as a kernel takes it that streams down the rows. A value
/// that the row before has computed already, such as the flux through a shared face, is carried.
struct SharedRow {
  SharedRow(const Rule& rule, const Rule::Stage& stage, std::int64_t cells);

  /// The rule's, with this row's nodes added. Their offsets count from the first cell. A read of
  /// field `first_carried + i` is of the value that `carried[i]` had in the row before.
  Tree tree;
  std::size_t first_carried;
  std::vector<NodeId> carried;
  /// For each cell, the value of each of the stage's assignments.
  std::vector<std::vector<NodeId>> results;
  /// All that those need, in the order of evaluation.
  std::vector<NodeId> nodes;
};

}  // namespace chunkrun
