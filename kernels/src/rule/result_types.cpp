#include "rule/result_types.hpp"

#include <bit>
#include <chunkrun/core/cell_conversion.hpp>
#include <cmath>

namespace chunkrun {
namespace {

// A bound is the largest that a value's size can be. This stands for any value, NaN too.
constexpr double unbounded = std::numeric_limits<double>::infinity();

double bound_of(ElementType type) {
  return is_integer(type) ? integer_range(type).second + 1 : unbounded;
}

// Far below float32's largest, so that rounding cannot carry a bounded value to infinity.
double checked(double bound) {
  return std::abs(bound) < 1e30 ? std::abs(bound) : unbounded;
}

std::optional<double> constant_of(const Rule& rule, const Node& node) {
  if (node.op == Op::param) return rule.params[static_cast<std::size_t>(node.value)];
  if (node.op != Op::literal) return std::nullopt;
  return std::bit_cast<double>(node.value);
}

double bound_of_read(const Boundary& sides, double bound) {
  for (const Edge& edge : sides.edges())
    bound = std::max(bound, edge.mode == EdgeMode::constant ? checked(edge.value) : 0);
  return bound;
}

double bound_of(const Rule& rule, const Node& node, const std::vector<double>& nodes,
                const std::vector<double>& fields) {
  if (node.type != ValueType::real) return node.type == ValueType::flag ? 1 : 0x1p63;
  if (const std::optional<double> value = constant_of(rule, node)) return *value;
  const auto operand = [&](std::size_t index) { return nodes[node.operands[index]]; };
  double largest = 0;
  for (const NodeId id : node.operands) largest = std::max(largest, nodes[id]);
  switch (node.op) {
    case Op::read: return bound_of_read(rule.boundaries[node.read.field], fields[node.read.field]);
    case Op::store:
      return largest < unbounded ? bound_of(static_cast<ElementType>(node.value)) : unbounded;
    case Op::convert:
    case Op::negate:
    case Op::abs:
    case Op::min:
    case Op::max:
    case Op::select:
    case Op::median:
    case Op::nan_median: return largest;
    case Op::floor:
    case Op::ceil:
    case Op::round: return largest + 1;
    case Op::add:
    case Op::subtract: return operand(0) + operand(1);
    case Op::multiply: return operand(0) * operand(1);
    case Op::divide:
    case Op::remainder: {
      const double divisor = checked(constant_of(rule, rule.tree[node.operands[1]]).value_or(0));
      if (divisor < 1e-30 || divisor == unbounded) return unbounded;
      return node.op == Op::divide ? operand(0) / divisor : operand(0);
    }
    default: return unbounded;
  }
}

// The fields' bounds after one step from those given, and no lower.
std::vector<double> after_a_step(const Rule& rule, std::vector<double> fields) {
  std::vector<double> nodes(rule.tree.size());
  for (const Rule::Stage& stage : rule.stages) {
    for (const NodeId id : stage.nodes)
      nodes[id] = checked(bound_of(rule, rule.tree[id], nodes, fields));
    for (const auto& [field, value] : stage.assignments)
      fields[field] = std::max(fields[field], nodes[value]);
  }
  for (const Source& source : rule.options.sources)
    fields[rule.field_number(source.field)] = unbounded;
  return fields;
}

}  // namespace

std::vector<ElementType> result_types_of(const Rule& rule, std::span<const ElementType> held) {
  std::vector<ElementType> types(held.size(), rule.options.type);
  const auto is_narrow = [&](const std::optional<ElementType>& type) {
    return type && holds_all_of(rule.options.type, *type);
  };
  if (rule.options.fast_math || !rule.passes.empty() ||
      std::ranges::none_of(rule.stored_types, is_narrow))
    return types;
  std::vector<double> bounds;
  for (std::size_t field = 0; field < held.size(); ++field) {
    // A field without a type of its own could grow at every step.
    const double later =
        rule.writes(field) > 0 ? bound_of(rule.stored_types[field].value_or(rule.options.type)) : 0;
    bounds.push_back(std::max(bound_of(held[field]), later));
  }
  // A round can only make a bounded field unbounded, so this ends.
  for (std::vector<double> before; before != bounds;) bounds = after_a_step(rule, before = bounds);

  std::vector<double> nodes(rule.tree.size());
  for (const Rule::Stage& stage : rule.stages) {
    for (const NodeId id : stage.nodes)
      nodes[id] = checked(bound_of(rule, rule.tree[id], nodes, bounds));
  }
  for (std::size_t field = 0; field < held.size(); ++field) {
    if (!is_narrow(rule.stored_types[field])) continue;
    const ElementType stored = *rule.stored_types[field];
    bool may_be_nan = std::ranges::any_of(rule.options.sources, [&](const Source& source) {
      return source.field == rule.field_names[field];
    });
    // A fixed edge, or a repeat of no turns, keeps cells that may never have been rounded.
    bool keeps_cells = false;
    for (const Rule::Stage& stage : rule.stages) {
      for (const Assignment& assignment : stage.assignments) {
        if (assignment.field != field) continue;
        may_be_nan = may_be_nan || nodes[assignment.value] == unbounded;
        keeps_cells = keeps_cells || !rule.fixed_depths(stage, field).is_zero() ||
                      (rule.tree[assignment.value].op == Op::read && rule.writes(field) == 1);
      }
    }
    using enum ElementType;
    for (const ElementType type : {stored, int16, float16, float32}) {
      if (!holds_all_of(type, stored) || (may_be_nan && is_integer(type)) ||
          (keeps_cells && !holds_all_of(type, held[field])))
        continue;
      types[field] = type;
      break;
    }
  }
  return types;
}

}  // namespace chunkrun
