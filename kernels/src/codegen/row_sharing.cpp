#include "codegen/row_sharing.hpp"

#include <map>
#include <set>

namespace chunkrun {
namespace {

// Carrying a value takes a register and a move, so a cheaper one is computed again.
constexpr double least_carried_cost = 3;

// The twin of each node at an offset. Equal expressions share a node, so a twin may be in use
// already.
std::map<NodeId, NodeId> moved(Tree& tree, const std::vector<NodeId>& nodes, Shape offset) {
  std::map<NodeId, NodeId> twins;
  for (const NodeId id : nodes) {
    Node node = tree.with_operands_from(id, twins);
    if (is_of_cell(node)) {
      node.read.dy += offset.rows;
      node.read.dx += offset.cols;
    }
    twins[id] = tree.intern(node);
  }
  return twins;
}

// The reals that are worth carrying, each with its twin a row lower.
std::map<NodeId, NodeId> met_a_row_earlier(Tree& tree, const std::vector<NodeId>& nodes) {
  const std::set<NodeId> used(nodes.begin(), nodes.end());
  std::map<NodeId, double> costs;
  std::map<NodeId, NodeId> met;
  for (const auto& [id, twin] : moved(tree, nodes, {1, 0})) {
    double& cost = costs[id];
    if (!tree.varies(id)) continue;
    cost = cost_of(tree[id]);
    for (const NodeId operand : tree[id].operands)
      cost += std::min(costs.at(operand), least_carried_cost);
    if (cost >= least_carried_cost && tree[id].type == ValueType::real && used.contains(twin))
      met[id] = twin;
  }
  return met;
}

}  // namespace

SharedRow::SharedRow(const Rule& rule, const Rule::Stage& stage, std::int64_t cells)
    : tree(rule.tree), first_carried(rule.footprint.fields.size()) {
  std::vector<NodeId> roots;
  for (std::int64_t col = 0; col < cells; ++col) {
    const std::map<NodeId, NodeId> twins = moved(tree, stage.nodes, {0, col});
    for (const Assignment& assignment : stage.assignments)
      roots.push_back(twins.at(assignment.value));
  }
  const std::map<NodeId, NodeId> met = met_a_row_earlier(tree, tree.needed_by(roots));

  // A carried value needs its twin, for the next row, in place of its operands.
  std::map<NodeId, std::size_t> places;
  std::vector<NodeId> sources;
  std::set<NodeId> seen;
  for (std::vector<NodeId> waiting = roots; !waiting.empty();) {
    const NodeId id = waiting.back();
    waiting.pop_back();
    if (!seen.insert(id).second) continue;
    if (const auto twin = met.find(id); twin != met.end()) {
      places[id] = sources.size();
      sources.push_back(twin->second);
      waiting.push_back(twin->second);
    } else {
      waiting.insert(waiting.end(), tree[id].operands.begin(), tree[id].operands.end());
    }
  }

  std::map<NodeId, NodeId> rewritten;
  for (const NodeId id : seen) {
    if (const auto place = places.find(id); place != places.end()) {
      rewritten[id] = tree.read({first_carried + place->second});
      continue;
    }
    rewritten[id] = tree.intern(tree.with_operands_from(id, rewritten));
  }
  for (NodeId& root : roots) root = rewritten.at(root);
  const auto count = std::ssize(stage.assignments);
  for (std::int64_t col = 0; col < cells; ++col)
    results.emplace_back(roots.begin() + col * count, roots.begin() + (col + 1) * count);
  for (const NodeId source : sources) carried.push_back(rewritten.at(source));
  roots.insert(roots.end(), carried.begin(), carried.end());
  nodes = tree.needed_by(roots);
}

}  // namespace chunkrun
