#include "lowering/specialise.hpp"

#include <algorithm>

#include "language/evaluate.hpp"

namespace chunkrun {
namespace {

enum class Dependence { none, params, cell };

std::vector<Dependence> dependences(const Tree& tree) {
  std::vector<Dependence> result(tree.size(), Dependence::none);
  for (NodeId id = 0; id < tree.size(); ++id) {
    const Node& node = tree[id];
    if (node.operands.empty() && node.op != Op::literal)
      result[id] = node.op == Op::param ? Dependence::params : Dependence::cell;
    if (looks_elsewhere(node)) result[id] = Dependence::cell;
    for (const NodeId operand : node.operands) result[id] = std::max(result[id], result[operand]);
  }
  return result;
}

template <class Real>
Specialised specialise_in(const Tree& tree, std::span<const NodeId> roots,
                          const std::vector<double>& params, bool prunes) {
  const std::vector<Dependence> depends = dependences(tree);
  const std::vector<NodeId> order = tree.needed_by(roots);
  std::vector<NodeId> constants = order;
  std::erase_if(constants, [&](NodeId id) { return depends[id] == Dependence::cell; });
  Evaluator<Real> values(tree, constants, params);
  values.evaluate();

  const auto operands_of = [&](NodeId id) -> std::span<const NodeId> {
    const std::span operands(tree[id].operands);
    if (depends[id] != Dependence::cell) return {};
    if (tree[id].op == Op::window) return operands.first(1);
    if (!prunes || tree[id].op != Op::select || depends[operands[0]] == Dependence::cell)
      return operands;
    return operands.subspan(values.flag(operands[0]) ? 1 : 2, 1);
  };
  std::vector<bool> is_live(tree.size());
  for (const NodeId root : roots) is_live[root] = true;
  std::for_each(order.rbegin(), order.rend(), [&](NodeId id) {
    for (const NodeId operand : operands_of(id)) is_live[operand] = is_live[operand] || is_live[id];
  });

  Specialised result;
  result.tree.tables = tree.tables;
  const auto constant = [&](NodeId id) {
    if (tree[id].type != ValueType::real)
      return result.tree.convert(result.tree.integer(values.integer(id)), tree[id].type);
    return depends[id] == Dependence::none ? result.tree.real(values.real(id))
                                           : result.argument(values.real(id));
  };
  std::vector<NodeId> renamed(tree.size());
  for (const NodeId id : order) {
    if (!is_live[id]) continue;
    Node node = tree[id];
    const bool is_pruned = node.op == Op::select && operands_of(id).size() < node.operands.size();
    for (std::size_t i = 0; i < node.operands.size(); ++i) {
      NodeId& operand = node.operands[i];
      operand = node.op == Op::window && i > 0 ? result.tree.real(value_of(tree, operand, params))
                                               : renamed[operand];
    }
    if (depends[id] != Dependence::cell) {
      renamed[id] = constant(id);
    } else {
      renamed[id] = is_pruned ? renamed[operands_of(id).front()] : result.tree.intern(node);
    }
  }
  for (const NodeId root : roots) result.roots.push_back(renamed[root]);
  return result;
}

}  // namespace

// Kernels have little room for arguments. Further values are written into the source.
NodeId Specialised::argument(double value) {
  constexpr std::size_t most_arguments = 64;
  if (params.size() == most_arguments) return tree.real(value);
  params.push_back(value);
  return tree.param(params.size() - 1);
}

Specialised specialise(const Tree& tree, std::span<const NodeId> roots,
                       const std::vector<double>& params, ElementType type, bool prunes) {
  return type == ElementType::float32 ? specialise_in<float>(tree, roots, params, prunes)
                                      : specialise_in<double>(tree, roots, params, prunes);
}

}  // namespace chunkrun
