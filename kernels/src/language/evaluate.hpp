#pragma once

#include <array>
#include <chunkrun/core/geometry.hpp>
#include <functional>

#include "language/tree.hpp"

namespace chunkrun {

/// Evaluates expressions on the host, one cell at a time, in float or double. It is the plain
/// statement of what the kernels must compute.
template <class Real>
class Evaluator {
 public:
  /// Whichever suits the node's type. A flag is an integer.
  struct Value {
    Real real = 0;
    std::int64_t integer = 0;
  };

  struct Cell {
    std::int64_t row = 0;
    std::int64_t col = 0;
    std::int64_t step = 0;
    Shape grid;
    std::function<Real(const Read&)> read;
    /// Gives the value of a node that looks elsewhere.
    std::function<Value(NodeId)> elsewhere;
    std::array<std::int64_t, 8> counters{};
    std::int64_t along = 0;
    std::int64_t depth = 1;
  };

  /// `tree` must outlive the evaluator.
  Evaluator(const Tree& tree, std::span<const NodeId> roots, std::vector<double> params);

  /// Evaluates every root. Expressions of params alone need no cell.
  void evaluate(const Cell& cell = {});

  Real real(NodeId id) const { return reals_[id]; }
  std::int64_t integer(NodeId id) const { return integers_[id]; }
  bool flag(NodeId id) const { return integers_[id] != 0; }

 private:
  Real real_result(const Node& node, const Cell& cell) const;
  std::int64_t integer_result(const Node& node, const Cell& cell) const;
  bool flag_result(const Node& node) const;

  const Tree& tree_;
  std::vector<NodeId> order_;
  std::vector<double> params_;
  std::vector<Real> reals_;
  std::vector<std::int64_t> integers_;  ///< Flags too.
};

extern template class Evaluator<float>;
extern template class Evaluator<double>;

/// The value, in float64, of a real that depends on numbers and params alone.
inline double value_of(const Tree& tree, NodeId id, std::vector<double> params = {}) {
  Evaluator<double> evaluator(tree, {&id, 1}, std::move(params));
  evaluator.evaluate();
  return evaluator.real(id);
}

}  // namespace chunkrun
