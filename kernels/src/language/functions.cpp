#include "language/functions.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <numbers>
#include <numeric>

namespace chunkrun {
namespace {

NodeId fold(Tree& tree, Op op, const std::vector<NodeId>& values) {
  return std::accumulate(values.begin() + 1, values.end(), values.front(),
                         [&](NodeId so_far, NodeId next) {
                           return tree.apply(op, {so_far, next});
                         });
}

NodeId mean(Tree& tree, const std::vector<NodeId>& values) {
  return tree.apply(Op::divide, {fold(tree, Op::add, values), tree.integer(std::ssize(values))});
}

NodeId clamp(Tree& tree, const std::vector<NodeId>& values) {
  return tree.apply(Op::min, {tree.apply(Op::max, {values[0], values[1]}), values[2]});
}

NodeId is_nan(Tree& tree, const std::vector<NodeId>& values) {
  return tree.apply(Op::not_equal, {values[0], values[0]});
}

NodeId sum_of_present(Tree& tree, const std::vector<NodeId>& values) {
  std::vector<NodeId> terms;
  terms.reserve(values.size());
  for (const NodeId value : values)
    terms.push_back(tree.apply(Op::select, {is_nan(tree, {value}), tree.integer(0), value}));
  return fold(tree, Op::add, terms);
}

// The count is a real, which kernels add much faster than a 64-bit integer.
NodeId mean_of_present(Tree& tree, const std::vector<NodeId>& values) {
  std::vector<NodeId> present;
  present.reserve(values.size());
  for (const NodeId value : values)
    present.push_back(tree.convert(tree.apply(Op::equal, {value, value}), ValueType::real));
  return tree.apply(Op::divide, {sum_of_present(tree, values), fold(tree, Op::add, present)});
}

template <Op Extreme>
NodeId extreme_of_present(Tree& tree, const std::vector<NodeId>& values) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const NodeId loser = tree.real(Extreme == Op::min ? infinity : -infinity);
  std::vector<NodeId> absent;
  std::vector<NodeId> rivals;
  for (const NodeId value : values) {
    absent.push_back(is_nan(tree, {value}));
    rivals.push_back(tree.apply(Op::select, {absent.back(), loser, value}));
  }
  return tree.apply(Op::select,
                    {fold(tree, Op::both, absent), values.front(), fold(tree, Extreme, rivals)});
}

template <Op Median>
NodeId median(Tree& tree, const std::vector<NodeId>& values) {
  return tree.apply(Median, values);
}

constexpr std::array<Function, 30> functions{{
    {"abs", 1, Op::abs},
    {"min", 0, Op::min},
    {"max", 0, Op::max},
    {"sum", 0, Op::add},
    {"mean", 0, Op::add, mean},
    {"clamp", 3, Op::min, clamp},
    {"floor", 1, Op::floor},
    {"ceil", 1, Op::ceil},
    {"round", 1, Op::round},
    {"sqrt", 1, Op::sqrt},
    {"hypot", 2, Op::hypot},
    {"pow", 2, Op::pow},
    {"exp", 1, Op::exp},
    {"log", 1, Op::log},
    {"sin", 1, Op::sin},
    {"cos", 1, Op::cos},
    {"tan", 1, Op::tan},
    {"asin", 1, Op::asin},
    {"acos", 1, Op::acos},
    {"atan", 1, Op::atan},
    {"atan2", 2, Op::atan2},
    {"tanh", 1, Op::tanh},
    {"fma", 3, Op::fma},
    {"isnan", 1, Op::not_equal, is_nan},
    {"median", 0, Op::median, median<Op::median>},
    {"nansum", 0, Op::add, sum_of_present},
    {"nanmean", 0, Op::add, mean_of_present},
    {"nanmin", 0, Op::min, extreme_of_present<Op::min>},
    {"nanmax", 0, Op::max, extreme_of_present<Op::max>},
    {"nanmedian", 0, Op::nan_median, median<Op::nan_median>},
}};

struct Predefined {
  std::string_view name;
  Op op;
  double value = 0;
};

constexpr std::array<Predefined, 8> predefined{{
    {"pi", Op::literal, std::numbers::pi},
    {"nan", Op::literal, std::numeric_limits<double>::quiet_NaN()},
    {"inf", Op::literal, std::numeric_limits<double>::infinity()},
    {"row", Op::row},
    {"col", Op::col},
    {"step", Op::step},
    {"rows", Op::rows},
    {"cols", Op::cols},
}};

template <class Table>
const typename Table::value_type* find_in(const Table& table, std::string_view name) {
  const auto* found = std::find_if(table.begin(), table.end(),
                                   [&](const auto& entry) { return entry.name == name; });
  return found == table.end() ? nullptr : found;
}

template <class Table>
std::vector<std::string> names_in(const Table& table) {
  std::vector<std::string> names;
  names.reserve(table.size());
  for (const auto& entry : table) names.emplace_back(entry.name);
  return names;
}

}  // namespace

NodeId Function::apply(Tree& tree, const std::vector<NodeId>& arguments) const {
  if (expand != nullptr) return expand(tree, arguments);
  return arity == 0 ? fold(tree, op, arguments) : tree.apply(op, arguments);
}

const Function* find_function(std::string_view name) {
  return find_in(functions, name);
}

std::vector<std::string> function_names() {
  return names_in(functions);
}

std::optional<NodeId> predefined_value(Tree& tree, std::string_view name) {
  const Predefined* found = find_in(predefined, name);
  if (found == nullptr) return std::nullopt;
  return found->op == Op::literal ? tree.real(found->value) : tree.position(found->op);
}

std::vector<std::string> predefined_names() {
  return names_in(predefined);
}

}  // namespace chunkrun
