#pragma once

#include <functional>

#include "lowering/expansion.hpp"

namespace chunkrun {

/// Where expressions need each node, and which nodes they read from planes: the large windows, and
/// whatever is so costly that neighbours had better share it.
struct Needs {
  /// Throws UsageError if they would be too many operations.
  Needs(const Expanded& source, std::span<const NodeId> wanted, const Rule& whole);

  std::vector<NodeId> roots;
  std::map<NodeId, std::set<Offset>> offsets;
  std::set<NodeId> planes;

  /// Whether they read nothing but fields, at the cell itself.
  bool are_of_one_cell(const Expanded& source) const;
};

/// Writes expressions into a rule's own tree, with their shifts carried down to the reads. The rule
/// gains the fields and params that those use.
class PartBuilder {
 public:
  /// A part with nothing in it yet.
  static std::shared_ptr<Rule> start(const Rule& whole);

  /// `part` may be `whole`, whose fields are all there already. If its steps are the turns of the
  /// `repeat` at that depth, `step` and the turn change places.
  PartBuilder(Rule& part, const Rule& whole, const Expanded& source,
              std::optional<std::int64_t> repeat_depth = {})
      : part_(part), whole_(whole), source_(source), repeat_depth_(repeat_depth) {}

  std::size_t field_for(Slot slot);
  /// Returns the roots' nodes in the part. `planes` has the plane for each of the needs'.
  std::vector<NodeId> add(const Needs& needs, const std::map<NodeId, std::size_t>& planes = {});

 private:
  NodeId leaf(NodeId id, Offset offset);

  Rule& part_;
  const Rule& whole_;
  const Expanded& source_;
  std::optional<std::int64_t> repeat_depth_;
  std::map<std::int64_t, NodeId> params_;
};

}  // namespace chunkrun
