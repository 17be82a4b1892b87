#pragma once

#include <chunkrun/kernels/stencil.hpp>
#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

namespace chunkrun {

/// A condition is a flag until it meets a number, so that kernels need not widen it to 64 bits.
enum class ValueType { flag, integer, real };

// clang-format off
enum class Op {
  // Leaves.
  literal, param, read, row, col, step, rows, cols,
  // In a volume, a cell's place along its line, and the line's length.
  along, depth,
  // The Counter in `value`.
  counter,
  // The operand, at the offset in `read`.
  shift,
  // A WindowForm's cells, before and after it is folded. The operands are the expression, and then
  // the form's measures.
  cells, window,
  // Of the operand over the whole grid, as a TotalForm says. In a rule it is a leaf, whose `value`
  // is its place in the workspace.
  total,
  // The entry of the table in `value`, at a row and a column.
  table,
  // A hash of two integers, and the real from 0 up to 1 that an integer's leading bits make.
  mix, unit,
  // To the node's type from its operand's.
  convert,
  // To the nearest value that the ElementType in `value` holds.
  store,
  // Exact, or correctly rounded.
  negate, add, subtract, multiply, divide, remainder, abs, min, max, floor, ceil, round, sqrt, fma,
  copysign,
  less, less_equal, equal, not_equal, both, either, invert, select,
  // Of any number of operands.
  median, nan_median,
  // Among all but the first operand, which are not NaN, the one that comes at that place from 0.
  ranked,
  // As accurate as the device's library.
  hypot, pow, exp, log, sin, cos, tan, asin, acos, atan, atan2, tanh, log10, log2, cbrt, sinh, cosh,
  erf,
};
// clang-format on

using NodeId = std::size_t;

/// Numbers that are the same for every cell of a launch. The turns of nested `repeat`s follow
/// `turn`, from the outermost.
enum class Counter { seed, slice, step, plane_origin, turn };

using Tables = std::vector<std::shared_ptr<const Stencil::Table>>;

/// Trees and rules see a volume as the manager does: rows and columns of lines. So the text's
/// `u[a,b,c]` has a `dy` of a, a `dx` of b and a `dl` of c, and its `plane` is Op::row.
struct Offset {
  std::int64_t dy = 0;
  std::int64_t dx = 0;
  std::int64_t dl = 0;  ///< Along the line.

  auto operator<=>(const Offset&) const = default;
};

/// A cell of a field, at an offset from the cell being computed.
struct Read {
  std::size_t field = 0;
  std::int64_t dy = 0;
  std::int64_t dx = 0;
  std::int64_t dl = 0;

  bool is_moved() const { return dy != 0 || dx != 0 || dl != 0; }
  auto operator<=>(const Read&) const = default;
};

struct Node {
  Op op = Op::literal;
  ValueType type = ValueType::real;
  std::vector<NodeId> operands;
  /// An integer literal, the bits of a real one as a double, a param's index, or a stored type.
  std::int64_t value = 0;
  Read read;

  auto operator<=>(const Node&) const = default;
};

/// Whether its operands are taken at other cells than its own.
inline bool looks_elsewhere(const Node& node) {
  return node.op >= Op::shift && node.op <= Op::total;
}

inline bool sorts_operands(const Node& node) {
  return node.op >= Op::median && node.op <= Op::ranked;
}

/// Whether it is a leaf other than a literal, or takes other cells, so that text alone cannot give
/// its value.
inline bool is_variable(const Node& node) {
  return looks_elsewhere(node) || (node.operands.empty() && node.op != Op::literal);
}

/// Whether it differs from cell to cell, whatever its operands are.
inline bool is_of_cell(const Node& node) {
  return node.op == Op::read || node.op == Op::row || node.op == Op::col || node.op == Op::along ||
         (looks_elsewhere(node) && node.op != Op::total);
}

/// Typed expressions. Operands come before their users, and equal expressions share one node, so
/// the size follows the text however often a `let` is used.
class Tree {
 public:
  const Node& operator[](NodeId id) const { return nodes_[id]; }
  std::size_t size() const { return nodes_.size(); }
  /// A copy of a node, in which `new_ids.at(operand)` replaces each operand.
  template <class Ids>
  Node with_operands_from(NodeId id, const Ids& new_ids) const {
    Node node = nodes_[id];
    for (NodeId& operand : node.operands) operand = new_ids.at(operand);
    return node;
  }

  NodeId integer(std::int64_t value);
  NodeId real(double value);
  NodeId param(std::size_t index);
  NodeId read(Read read);
  /// `row`, `col`, `along`, `step`, `rows`, `cols` or `depth`.
  NodeId position(Op op);
  NodeId counter(Counter counter, std::int64_t depth = 0);
  NodeId shift(NodeId operand, std::int64_t dy, std::int64_t dx, std::int64_t dl = 0);

  /// Converts the operands as `op` requires, and works out the result's type.
  NodeId apply(Op op, std::vector<NodeId> operands);
  NodeId convert(NodeId operand, ValueType type);
  NodeId store(NodeId operand, ElementType type);
  /// Adds a node whose operands are in this tree, and have the right types.
  NodeId intern(const Node& node);

  /// The nodes that `roots` depend on, themselves included, in the order of evaluation.
  std::vector<NodeId> needed_by(std::span<const NodeId> roots) const;
  /// The same, without the operands of nodes that look elsewhere.
  std::vector<NodeId> needed_at_cell(std::span<const NodeId> roots) const;

  /// A node that `root` depends on and that passes the test.
  template <class Test>
  std::optional<Node> find(NodeId root, Test test) const {
    for (const NodeId id : needed_by({&root, 1})) {
      if (test(nodes_[id])) return nodes_[id];
    }
    return std::nullopt;
  }
  bool has(Op op) const;

  /// Whether it may differ from cell to cell.
  bool varies(NodeId id) const { return varies_[id]; }

  Tables tables;

 private:
  std::vector<NodeId> needed(std::span<const NodeId> roots, bool goes_elsewhere) const;

  std::vector<bool> varies_;
  std::vector<Node> nodes_;
  std::map<Node, NodeId> ids_;
};

/// A table of one axis is one row, and one of three has its planes one below another.
Shape shape_of(const Stencil::Table& table);

/// The least and greatest values of an integer type, as near as float64 comes to them.
std::pair<double, double> integer_range(ElementType type);

}  // namespace chunkrun
