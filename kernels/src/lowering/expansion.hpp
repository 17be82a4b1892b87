#pragma once

#include "lowering/specialise.hpp"
#include "rule/rule.hpp"

namespace chunkrun {

/// Expressions in which small windows are written out, and each of the others is one that
/// add_fold_passes() takes. Their fields are numbered as in the rule.
struct Expanded : Specialised {
  /// For each node, whether a plane of it would hold the very values that shifts of it have.
  std::vector<bool> may_be_plane;
  /// Nodes that are worth a plane if they are shifted, however few their operations.
  std::set<NodeId> worth_planes;
  /// For each Op::total, where its value goes among the workspace's reals.
  std::map<NodeId, std::size_t> total_places;
};

/// `field_numbers` gives the rule's number for each of the program's fields. Throws UsageError.
Expanded expand(const Specialised& source, const std::map<std::size_t, std::size_t>& field_numbers,
                const Rule& rule);

/// Throws UsageError if that is more operations than a kernel may have.
void require_few_operations(std::size_t count, const Rule& rule);

}  // namespace chunkrun
