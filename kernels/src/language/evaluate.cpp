#include "language/evaluate.hpp"

#include <algorithm>
#include <bit>
#include <chunkrun/core/split_mix.hpp>
#include <cmath>
#include <limits>
#include <stdexcept>

namespace chunkrun {
namespace {

template <class Real>
Real lesser(Real a, Real b) {
  if (std::isnan(a) || std::isnan(b)) return std::numeric_limits<Real>::quiet_NaN();
  return a < b || (a == b && std::signbit(a)) ? a : b;
}

template <class Real>
Real stored(Real value, ElementType type) {
  if (type == ElementType::float32) return static_cast<float>(value);
  if (std::isnan(value)) return value;
  if (type == ElementType::float16) {
    if (std::fabs(value) >= 65520)
      return std::copysign(std::numeric_limits<Real>::infinity(), value);
    const int last_bit = std::max(std::ilogb(value), -14) - 10;
    return std::ldexp(std::nearbyint(std::ldexp(value, -last_bit)), last_bit);
  }
  const auto [low, high] = integer_range(type);
  const Real whole =
      std::clamp(std::nearbyint(value), static_cast<Real>(low), static_cast<Real>(high));
  return whole == 0 ? 0 : whole;
}

template <class Real>
std::vector<Real> sorted(std::vector<Real> values) {
  std::sort(values.begin(), values.end(), [](Real a, Real b) {
    return a < b || (a == b && std::signbit(a) && !std::signbit(b));
  });
  return values;
}

template <class Real>
Real median(std::vector<Real> values, bool skips_nans) {
  const bool had_nans = std::erase_if(values, [](Real value) { return std::isnan(value); }) > 0;
  if (values.empty() || (had_nans && !skips_nans)) return std::numeric_limits<Real>::quiet_NaN();
  values = sorted(std::move(values));
  const std::size_t middle = values.size() / 2;
  return values.size() % 2 == 1 ? values[middle] : (values[middle - 1] + values[middle]) / 2;
}

template <class Real>
Real entry_of(const Stencil::Table& table, Real row, Real col) {
  if (table.values.empty() || std::isnan(row) || std::isnan(col))
    return std::numeric_limits<Real>::quiet_NaN();
  const auto within = [](Real index, std::int64_t size) {
    return static_cast<std::int64_t>(std::clamp<Real>(index, 0, static_cast<Real>(size - 1)));
  };
  const Shape shape = shape_of(table);
  return static_cast<Real>(table.values[static_cast<std::size_t>(
      within(row, shape.rows) * shape.cols + within(col, shape.cols))]);
}

// SplitMix64's step and output function, on a state that is `a` with `b` steps added.
std::uint64_t mixed(std::uint64_t a, std::uint64_t b) {
  return split_mix(a + (b + 1) * 0x9e3779b97f4a7c15);
}

template <class Real>
Real unit_of(std::int64_t bits) {
  constexpr int digits = std::numeric_limits<Real>::digits;
  return std::ldexp(static_cast<Real>(static_cast<std::uint64_t>(bits) >> (64 - digits)), -digits);
}

template <class Number>
bool compare(Op op, Number a, Number b) {
  switch (op) {
    case Op::less: return a < b;
    case Op::less_equal: return a <= b;
    case Op::equal: return a == b;
    default: return a != b;
  }
}

}  // namespace

template <class Real>
Evaluator<Real>::Evaluator(const Tree& tree, std::span<const NodeId> roots,
                           std::vector<double> params)
    : tree_(tree),
      order_(tree.needed_at_cell(roots)),
      params_(std::move(params)),
      reals_(tree.size()),
      integers_(tree.size()) {}

template <class Real>
void Evaluator<Real>::evaluate(const Cell& cell) {
  for (const NodeId id : order_) {
    const Node& node = tree_[id];
    if (looks_elsewhere(node)) {
      const Value value = cell.elsewhere(id);
      reals_[id] = value.real;
      integers_[id] = value.integer;
      continue;
    }
    switch (node.type) {
      case ValueType::real: reals_[id] = real_result(node, cell); break;
      case ValueType::integer: integers_[id] = integer_result(node, cell); break;
      case ValueType::flag: integers_[id] = flag_result(node) ? 1 : 0; break;
    }
  }
}

template <class Real>
Real Evaluator<Real>::real_result(const Node& node, const Cell& cell) const {
  const auto x = [&](std::size_t i) { return reals_[node.operands[i]]; };
  switch (node.op) {
    case Op::literal: return static_cast<Real>(std::bit_cast<double>(node.value));
    case Op::param: return static_cast<Real>(params_[static_cast<std::size_t>(node.value)]);
    case Op::read: return cell.read(node.read);
    case Op::table:
      return entry_of(*tree_.tables[static_cast<std::size_t>(node.value)], x(0), x(1));
    case Op::unit: return unit_of<Real>(integers_[node.operands[0]]);
    case Op::convert: return static_cast<Real>(integers_[node.operands[0]]);
    case Op::store: return stored(x(0), static_cast<ElementType>(node.value));
    case Op::median:
    case Op::nan_median: {
      std::vector<Real> values;
      for (const NodeId id : node.operands) values.push_back(reals_[id]);
      return median(std::move(values), node.op == Op::nan_median);
    }
    case Op::ranked: {
      std::vector<Real> values;
      for (std::size_t i = 1; i < node.operands.size(); ++i) values.push_back(x(i));
      return sorted(std::move(values)).at(static_cast<std::size_t>(x(0)));
    }
    case Op::select: return flag(node.operands[0]) ? x(1) : x(2);
    case Op::negate: return -x(0);
    case Op::add: return x(0) + x(1);
    case Op::subtract: return x(0) - x(1);
    case Op::multiply: return x(0) * x(1);
    case Op::divide: return x(0) / x(1);
    case Op::remainder: return std::fmod(x(0), x(1));
    case Op::abs: return std::fabs(x(0));
    case Op::min: return lesser(x(0), x(1));
    case Op::max: return -lesser(-x(0), -x(1));
    case Op::floor: return std::floor(x(0));
    case Op::ceil: return std::ceil(x(0));
    case Op::round: return std::nearbyint(x(0));
    case Op::sqrt: return std::sqrt(x(0));
    case Op::fma: return std::fma(x(0), x(1), x(2));
    case Op::copysign: return std::copysign(x(0), x(1));
    case Op::hypot: return std::hypot(x(0), x(1));
    case Op::pow: return std::pow(x(0), x(1));
    case Op::exp: return std::exp(x(0));
    case Op::log: return std::log(x(0));
    case Op::sin: return std::sin(x(0));
    case Op::cos: return std::cos(x(0));
    case Op::tan: return std::tan(x(0));
    case Op::asin: return std::asin(x(0));
    case Op::acos: return std::acos(x(0));
    case Op::atan: return std::atan(x(0));
    case Op::atan2: return std::atan2(x(0), x(1));
    case Op::tanh: return std::tanh(x(0));
    case Op::log10: return std::log10(x(0));
    case Op::log2: return std::log2(x(0));
    case Op::cbrt: return std::cbrt(x(0));
    case Op::sinh: return std::sinh(x(0));
    case Op::cosh: return std::cosh(x(0));
    case Op::erf: return std::erf(x(0));
    default: throw std::logic_error("the operation has no real result");
  }
}

template <class Real>
std::int64_t Evaluator<Real>::integer_result(const Node& node, const Cell& cell) const {
  const auto n = [&](std::size_t i) { return integers_[node.operands[i]]; };
  // Overflow wraps round, as it does in NumPy.
  const auto u = [&](std::size_t i) { return static_cast<std::uint64_t>(n(i)); };
  const auto wrapped = [](std::uint64_t bits) { return static_cast<std::int64_t>(bits); };
  switch (node.op) {
    case Op::literal: return node.value;
    case Op::row: return cell.row;
    case Op::col: return cell.col;
    case Op::step: return cell.step;
    case Op::rows: return cell.grid.rows;
    case Op::cols: return cell.grid.cols;
    case Op::along: return cell.along;
    case Op::depth: return cell.depth;
    case Op::counter: return cell.counters.at(static_cast<std::size_t>(node.value));
    case Op::mix: return wrapped(mixed(u(0), u(1)));
    case Op::convert: return n(0);
    case Op::select: return n(0) != 0 ? n(1) : n(2);
    case Op::negate: return wrapped(0 - u(0));
    case Op::add: return wrapped(u(0) + u(1));
    case Op::subtract: return wrapped(u(0) - u(1));
    case Op::multiply: return wrapped(u(0) * u(1));
    case Op::remainder: return n(1) == 0 || n(1) == -1 ? 0 : n(0) % n(1);
    case Op::abs: return n(0) < 0 ? wrapped(0 - u(0)) : n(0);
    case Op::min: return std::min(n(0), n(1));
    case Op::max: return std::max(n(0), n(1));
    default: throw std::logic_error("the operation has no integer result");
  }
}

template <class Real>
bool Evaluator<Real>::flag_result(const Node& node) const {
  const NodeId a = node.operands.front();
  const NodeId b = node.operands.back();
  const bool takes_reals = tree_[a].type == ValueType::real;
  switch (node.op) {
    case Op::convert: return takes_reals ? reals_[a] != 0 : flag(a);
    case Op::both: return flag(a) && flag(b);
    case Op::either: return flag(a) || flag(b);
    case Op::invert: return !flag(a);
    default:
      return takes_reals ? compare(node.op, reals_[a], reals_[b])
                         : compare(node.op, integers_[a], integers_[b]);
  }
}

template class Evaluator<float>;
template class Evaluator<double>;

}  // namespace chunkrun
