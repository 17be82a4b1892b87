#include "language/tree.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

namespace chunkrun {

NodeId Tree::intern(const Node& node) {
  const auto [entry, is_new] = ids_.try_emplace(node, nodes_.size());
  if (!is_new) return entry->second;
  const bool has_varying_operand =
      std::ranges::any_of(node.operands, [&](NodeId id) { return varies(id); });
  varies_.push_back(is_of_cell(node) || (has_varying_operand && node.op != Op::total));
  nodes_.push_back(entry->first);
  return entry->second;
}

NodeId Tree::integer(std::int64_t value) {
  return intern({.op = Op::literal, .type = ValueType::integer, .value = value});
}

NodeId Tree::real(double value) {
  return intern({.op = Op::literal, .value = std::bit_cast<std::int64_t>(value)});
}

NodeId Tree::param(std::size_t index) {
  return intern({.op = Op::param, .value = static_cast<std::int64_t>(index)});
}

NodeId Tree::read(Read read) {
  return intern({.op = Op::read, .read = read});
}

NodeId Tree::position(Op op) {
  return intern({.op = op, .type = ValueType::integer});
}

NodeId Tree::counter(Counter counter, std::int64_t depth) {
  return intern({.op = Op::counter,
                 .type = ValueType::integer,
                 .value = static_cast<std::int64_t>(counter) + depth});
}

NodeId Tree::shift(NodeId operand, std::int64_t dy, std::int64_t dx, std::int64_t dl) {
  if (!varies(operand) || (dy == 0 && dx == 0 && dl == 0)) return operand;
  Node node = nodes_[operand];
  if (node.op != Op::read && node.op != Op::shift)
    node = {.op = Op::shift, .type = node.type, .operands = {operand}};
  node.read.dy += dy;
  node.read.dx += dx;
  node.read.dl += dl;
  const bool is_back = node.op == Op::shift && node.read == Read{};
  return is_back ? node.operands.front() : intern(node);
}

NodeId Tree::convert(NodeId operand, ValueType type) {
  if (nodes_[operand].type == type) return operand;
  return intern({.op = Op::convert, .type = type, .operands = {operand}});
}

NodeId Tree::store(NodeId operand, ElementType type) {
  const Node& node = nodes_[operand];
  const bool is_0_or_1 =
      node.op == Op::convert && nodes_[node.operands.front()].type == ValueType::flag;
  if (is_0_or_1 || type == ElementType::float64) return operand;
  return intern({.op = Op::store, .operands = {operand}, .value = static_cast<std::int64_t>(type)});
}

NodeId Tree::apply(Op op, std::vector<NodeId> operands) {
  const auto values = std::span(operands).subspan(op == Op::select ? 1 : 0);
  const bool any_real = std::any_of(values.begin(), values.end(),
                                    [&](NodeId id) { return nodes_[id].type == ValueType::real; });
  const ValueType widest = any_real ? ValueType::real : ValueType::integer;
  ValueType takes = ValueType::real;
  ValueType gives = ValueType::real;
  switch (op) {
    case Op::floor:
    case Op::ceil:
    case Op::round:
      if (!any_real) return convert(operands.front(), widest);
      break;
    case Op::select: operands.front() = convert(operands.front(), ValueType::flag); [[fallthrough]];
    case Op::negate:
    case Op::add:
    case Op::subtract:
    case Op::multiply:
    case Op::remainder:
    case Op::abs:
    case Op::min:
    case Op::max: takes = gives = widest; break;
    case Op::less:
    case Op::less_equal:
    case Op::equal:
    case Op::not_equal:
      takes = widest;
      gives = ValueType::flag;
      break;
    case Op::mix: takes = gives = ValueType::integer; break;
    case Op::unit: takes = ValueType::integer; break;
    case Op::both:
    case Op::either:
    case Op::invert: takes = gives = ValueType::flag; break;
    default: break;
  }
  for (NodeId& value : values) value = convert(value, takes);
  return intern({.op = op, .type = gives, .operands = std::move(operands)});
}

std::vector<NodeId> Tree::needed_by(std::span<const NodeId> roots) const {
  return needed(roots, true);
}

std::vector<NodeId> Tree::needed_at_cell(std::span<const NodeId> roots) const {
  return needed(roots, false);
}

bool Tree::has(Op op) const {
  return std::ranges::any_of(nodes_, [&](const Node& node) { return node.op == op; });
}

std::vector<NodeId> Tree::needed(std::span<const NodeId> roots, bool goes_elsewhere) const {
  std::vector<bool> is_needed(nodes_.size());
  for (const NodeId root : roots) is_needed[root] = true;
  std::vector<NodeId> needed;
  for (NodeId id = nodes_.size(); id-- > 0;) {
    if (!is_needed[id]) continue;
    needed.push_back(id);
    if (!goes_elsewhere && looks_elsewhere(nodes_[id])) continue;
    for (const NodeId operand : nodes_[id].operands) is_needed[operand] = true;
  }
  std::reverse(needed.begin(), needed.end());
  return needed;
}

Shape shape_of(const Stencil::Table& table) {
  if (table.sides.empty()) return {};
  return {std::accumulate(table.sides.begin(), table.sides.end() - 1, std::int64_t{1},
                          std::multiplies()),
          table.sides.back()};
}

std::pair<double, double> integer_range(ElementType type) {
  const double values = std::ldexp(1.0, static_cast<int>(8 * size_of(type)));
  if (name_of(type).starts_with('u')) return {0, values - 1};
  return {-values / 2, values / 2 - 1};
}

}  // namespace chunkrun
