#pragma once

#include <chunkrun/core/element_type.hpp>
#include <compare>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

namespace chunkrun {

/// A condition is a flag until it meets a number, so that kernels need not widen it to 64 bits.
enum class ValueType { flag, integer, real };

// clang-format off
enum class Op {
  // Leaves.
  literal, param, read, row, col, step, rows, cols,
  // To the node's type from its operand's.
  convert,
  // To the nearest value that the ElementType in `value` holds.
  store,
  // Exact, or correctly rounded.
  negate, add, subtract, multiply, divide, remainder, abs, min, max, floor, ceil, round, sqrt, fma,
  less, less_equal, equal, not_equal, both, either, invert, select,
  // Of any number of operands.
  median, nan_median,
  // As accurate as the device's library.
  hypot, pow, exp, log, sin, cos, tan, asin, acos, atan, atan2, tanh,
};
// clang-format on

using NodeId = std::size_t;

/// A cell of a field, at an offset from the cell being computed.
struct Read {
  std::size_t field = 0;
  std::int64_t dy = 0;
  std::int64_t dx = 0;

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads a defaulted <=>.
  auto operator<=>(const Read&) const = default;
};

struct Node {
  Op op = Op::literal;
  ValueType type = ValueType::real;
  std::vector<NodeId> operands;
  /// An integer literal, the bits of a real one as a double, a param's index, or a stored type.
  std::int64_t value = 0;
  Read read;

  // NOLINTNEXTLINE(modernize-use-nullptr): as above.
  auto operator<=>(const Node&) const = default;
};

/// Whether it is a leaf that differs from cell to cell.
inline bool is_of_cell(const Node& node) {
  return node.op == Op::read || node.op == Op::row || node.op == Op::col;
}

/// Typed expressions. Operands come before their users, and equal expressions share one node, so
/// the size follows the text however often a `let` is used.
class Tree {
 public:
  const Node& operator[](NodeId id) const { return nodes_[id]; }
  std::size_t size() const { return nodes_.size(); }

  NodeId integer(std::int64_t value);
  NodeId real(double value);
  NodeId param(std::size_t index);
  NodeId read(Read read);
  /// `row`, `col`, `step`, `rows` or `cols`.
  NodeId position(Op op);

  /// Converts the operands as `op` requires, and works out the result's type.
  NodeId apply(Op op, std::vector<NodeId> operands);
  NodeId convert(NodeId operand, ValueType type);
  NodeId store(NodeId operand, ElementType type);
  /// Adds a node whose operands are in this tree, and have the right types.
  NodeId intern(const Node& node);

  /// The nodes that `roots` depend on, themselves included, in the order of evaluation.
  std::vector<NodeId> needed_by(std::span<const NodeId> roots) const;

 private:
  std::vector<Node> nodes_;
  std::map<Node, NodeId> ids_;
};

/// The least and greatest values of an integer type, as near as float64 comes to them.
std::pair<double, double> integer_range(ElementType type);

}  // namespace chunkrun
