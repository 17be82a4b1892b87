#include "language/functions.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <numbers>
#include <numeric>
#include <stdexcept>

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
NodeId count_of_present(Tree& tree, const std::vector<NodeId>& values) {
  std::vector<NodeId> present;
  present.reserve(values.size());
  for (const NodeId value : values)
    present.push_back(tree.convert(tree.apply(Op::equal, {value, value}), ValueType::real));
  return fold(tree, Op::add, present);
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

NodeId sign(Tree& tree, const std::vector<NodeId>& values) {
  if (tree[values[0]].type != ValueType::real)
    return clamp(tree, {values[0], tree.integer(-1), tree.integer(1)});
  const NodeId size = tree.apply(Op::abs, {values[0]});
  return tree.apply(Op::select, {tree.apply(Op::less, {tree.real(0), size}),
                                 tree.apply(Op::copysign, {tree.real(1), values[0]}), size});
}

// Distances are taken from one of the values, so equal values give exactly 0, and a large mean
// costs no digits.
NodeId variance(Tree& tree, bool skips_nans, const std::vector<NodeId>& values) {
  NodeId pivot = tree.convert(values.front(), ValueType::real);
  for (std::size_t i = 1; skips_nans && i < values.size(); ++i)
    pivot = tree.apply(Op::select, {is_nan(tree, {pivot}), values[i], pivot});
  const auto mean_over = [&](const auto& term_for) {
    std::vector<NodeId> terms;
    terms.reserve(values.size());
    for (const NodeId value : values) {
      const NodeId term = term_for(tree.apply(Op::subtract, {value, pivot}));
      terms.push_back(skips_nans
                          ? tree.apply(Op::select, {is_nan(tree, {value}), tree.integer(0), term})
                          : term);
    }
    if (!skips_nans) return mean(tree, terms);
    return tree.apply(Op::divide, {fold(tree, Op::add, terms), count_of_present(tree, values)});
  };
  const NodeId centre = mean_over([](NodeId distance) { return distance; });
  return mean_over([&](NodeId distance) {
    const NodeId deviation = tree.apply(Op::subtract, {distance, centre});
    return tree.apply(Op::multiply, {deviation, deviation});
  });
}

// A NaN equals nothing, so it gets no votes. Adding 0 makes the two zeros one.
NodeId mode(Tree& tree, bool skips_nans, const std::vector<NodeId>& values) {
  NodeId best = tree.real(std::numeric_limits<double>::quiet_NaN());
  const NodeId missing = best;
  NodeId most_votes = tree.real(0);
  std::vector<NodeId> absent;
  for (const NodeId value : values) {
    std::vector<NodeId> matches;
    matches.reserve(values.size());
    for (const NodeId other : values) {
      matches.push_back(
          tree.convert(tree.apply(Op::equal, {std::min(value, other), std::max(value, other)}),
                       ValueType::real));
    }
    const NodeId votes = fold(tree, Op::add, matches);
    const NodeId wins_tie = tree.apply(Op::both, {tree.apply(Op::equal, {votes, most_votes}),
                                                  tree.apply(Op::less, {value, best})});
    const NodeId wins =
        tree.apply(Op::either, {tree.apply(Op::less, {most_votes, votes}), wins_tie});
    best = tree.apply(Op::select, {wins, value, best});
    most_votes = tree.apply(Op::select, {wins, votes, most_votes});
    absent.push_back(is_nan(tree, {value}));
  }
  best = tree.apply(Op::add, {best, tree.real(0)});
  return skips_nans ? best
                    : tree.apply(Op::select, {fold(tree, Op::either, absent), missing, best});
}

constexpr std::array<Function, 28> functions{{
    {"abs", 1, Op::abs},           {"clamp", 3, Op::min, clamp},
    {"floor", 1, Op::floor},       {"ceil", 1, Op::ceil},
    {"round", 1, Op::round},       {"sqrt", 1, Op::sqrt},
    {"hypot", 2, Op::hypot},       {"pow", 2, Op::pow},
    {"exp", 1, Op::exp},           {"log", 1, Op::log},
    {"sin", 1, Op::sin},           {"cos", 1, Op::cos},
    {"tan", 1, Op::tan},           {"asin", 1, Op::asin},
    {"acos", 1, Op::acos},         {"atan", 1, Op::atan},
    {"atan2", 2, Op::atan2},       {"tanh", 1, Op::tanh},
    {"fma", 3, Op::fma},           {"isnan", 1, Op::not_equal, is_nan},
    {"sign", 1, Op::select, sign}, {"copysign", 2, Op::copysign},
    {"log10", 1, Op::log10},       {"log2", 1, Op::log2},
    {"cbrt", 1, Op::cbrt},         {"sinh", 1, Op::sinh},
    {"cosh", 1, Op::cosh},         {"erf", 1, Op::erf},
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

constexpr std::array<Predefined, 6> volume_positions{{
    {"plane", Op::row},
    {"row", Op::col},
    {"col", Op::along},
    {"planes", Op::rows},
    {"rows", Op::cols},
    {"cols", Op::depth},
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
  return expand != nullptr ? expand(tree, arguments) : tree.apply(op, arguments);
}

NodeId fold_values(Tree& tree, Fold kind, bool skips_nans, const std::vector<NodeId>& values) {
  switch (kind) {
    case Fold::sum: return skips_nans ? sum_of_present(tree, values) : fold(tree, Op::add, values);
    case Fold::mean:
      return skips_nans ? tree.apply(Op::divide,
                                     {sum_of_present(tree, values), count_of_present(tree, values)})
                        : mean(tree, values);
    case Fold::min:
      return skips_nans ? extreme_of_present<Op::min>(tree, values) : fold(tree, Op::min, values);
    case Fold::max:
      return skips_nans ? extreme_of_present<Op::max>(tree, values) : fold(tree, Op::max, values);
    case Fold::median: return tree.apply(skips_nans ? Op::nan_median : Op::median, values);
    case Fold::var: return variance(tree, skips_nans, values);
    case Fold::std: return tree.apply(Op::sqrt, {variance(tree, skips_nans, values)});
    case Fold::mode: return mode(tree, skips_nans, values);
    default: throw std::logic_error("the fold needs a window");
  }
}

NodeId percentile_of(Tree& tree, double rank, bool skips_nans, const std::vector<NodeId>& values,
                     ElementType type) {
  const auto apply = [&](Op op, auto... operands) { return tree.apply(op, {operands...}); };
  const NodeId present = count_of_present(tree, values);
  const NodeId needed = tree.real(skips_nans ? 1 : static_cast<double>(values.size()));
  const NodeId last =
      apply(Op::subtract, skips_nans ? apply(Op::max, present, needed) : needed, tree.real(1));
  const NodeId unrounded =
      apply(Op::divide, apply(Op::multiply, last, tree.real(rank)), tree.real(100));
  // A place that only rounding keeps from being whole is that cell's.
  const NodeId whole = apply(Op::round, unrounded);
  const NodeId slack =
      apply(Op::multiply, unrounded, tree.real(type == ElementType::float32 ? 0x1p-22 : 0x1p-51));
  const NodeId is_whole =
      apply(Op::less_equal, apply(Op::abs, apply(Op::subtract, unrounded, whole)), slack);
  const NodeId place = apply(Op::select, is_whole, whole, unrounded);

  const auto ranked = [&](Op rounding) {
    std::vector<NodeId> operands{apply(rounding, place)};
    for (const NodeId value : values)
      operands.push_back(apply(Op::select, is_nan(tree, {value}),
                               tree.real(std::numeric_limits<double>::infinity()), value));
    return tree.apply(Op::ranked, operands);
  };
  const NodeId low = ranked(Op::floor);
  const NodeId high = ranked(Op::ceil);
  const NodeId gap = apply(Op::subtract, high, low);
  const NodeId share = apply(Op::subtract, place, apply(Op::floor, place));
  const NodeId between =
      apply(Op::select, apply(Op::less, share, tree.real(0.5)),
            apply(Op::add, low, apply(Op::multiply, gap, share)),
            apply(Op::subtract, high,
                  apply(Op::multiply, gap, apply(Op::subtract, tree.real(1), share))));
  return apply(Op::select, apply(Op::less, present, needed),
               tree.real(std::numeric_limits<double>::quiet_NaN()),
               apply(Op::select, apply(Op::equal, low, high), low, between));
}

const Function* find_function(std::string_view name) {
  return find_in(functions, name);
}

std::vector<std::string> function_names() {
  return names_in(functions);
}

std::optional<NodeId> predefined_value(Tree& tree, std::string_view name, bool is_volume) {
  const Predefined* found = is_volume ? find_in(volume_positions, name) : nullptr;
  if (found == nullptr) found = find_in(predefined, name);
  if (found == nullptr) return std::nullopt;
  return found->op == Op::literal ? tree.real(found->value) : tree.position(found->op);
}

std::vector<std::string> predefined_names(bool is_volume) {
  std::vector<std::string> names = names_in(predefined);
  if (is_volume) names.insert(names.end(), {"plane", "planes"});
  return names;
}

}  // namespace chunkrun
