#include "codegen/small_integers.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

namespace chunkrun {
namespace {

constexpr std::int64_t longest_small_side = 1 << 24;
// A position may lie a step's reach past an edge.
constexpr double largest_position = 2 * longest_small_side;
constexpr double any_size = std::numeric_limits<double>::infinity();

// The greatest magnitude that an integer can have, from those of its operands that are integers.
double bound_of(const Node& node, const std::vector<double>& of) {
  if (std::ranges::count(of, any_size) > 0) return any_size;
  switch (node.op) {
    case Op::literal: return std::abs(static_cast<double>(node.value));
    case Op::row:
    case Op::col:
    case Op::along:
    case Op::rows:
    case Op::cols:
    case Op::depth: return largest_position;
    case Op::convert: return 1;
    case Op::add:
    case Op::subtract: return of[0] + of[1];
    case Op::multiply: return of[0] * of[1];
    case Op::remainder: return std::min(of[0], of[1]);
    case Op::negate:
    case Op::abs:
    case Op::min:
    case Op::max:
    case Op::select: return std::ranges::max(of);
    default: return any_size;
  }
}

}  // namespace

bool has_small_sides(Shape grid, std::int64_t depth) {
  return std::max({grid.rows, grid.cols, depth}) <= longest_small_side;
}

std::set<NodeId> small_integers(const Tree& tree, const std::vector<NodeId>& nodes) {
  std::map<NodeId, double> bounds;
  std::set<NodeId> small;
  for (const NodeId id : nodes) {
    if (tree[id].type != ValueType::integer) continue;
    std::vector<double> of_operands;
    for (const NodeId operand : tree[id].operands) {
      if (tree[operand].type == ValueType::integer)
        of_operands.push_back(small.contains(operand) ? bounds.at(operand) : any_size);
    }
    bounds[id] = bound_of(tree[id], of_operands);
    if (bounds[id] <= std::numeric_limits<std::int32_t>::max()) small.insert(id);
  }
  return small;
}

}  // namespace chunkrun
