#include "codegen/update_source.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bit>
#include <cmath>
#include <kernel_templates.hpp>
#include <set>

#include "codegen/median_source.hpp"
#include "codegen/small_integers.hpp"
#include "rule/tap_table.hpp"

namespace chunkrun {
namespace {

// The library functions, which prelude.cl calls lane by lane.
std::string_view library_name(const Node& node) {
  if (node.op == Op::remainder && node.type == ValueType::real) return "fmod";
  if (node.op < Op::hypot) return {};
  constexpr std::array names{"hypot", "pow",  "exp",  "log",  "sin",   "cos",
                             "tan",   "asin", "acos", "atan", "atan2", "tanh",
                             "log10", "log2", "cbrt", "sinh", "cosh",  "erf"};
  return names.at(static_cast<std::size_t>(node.op) - static_cast<std::size_t>(Op::hypot));
}

std::string_view conversion_pattern(ValueType from, ValueType to) {
  if (to == ValueType::flag)
    return from == ValueType::real ? "{0} != (realv)0" : "TO_FLAG({0} != 0)";
  if (from == ValueType::integer) return "TO_REAL({0})";
  return to == ValueType::real ? "chosen({0}, (realv)1, (realv)0)" : "TO_SMALL({0}) & 1";
}

std::string_view real_pattern(Op op) {
  switch (op) {
    case Op::negate: return "-{0}";
    case Op::add: return "{0} + {1}";
    case Op::subtract: return "{0} - {1}";
    case Op::multiply: return "{0} * {1}";
    case Op::divide: return "{0} / {1}";
    case Op::abs: return "fabs({0})";
    case Op::min: return "least({0}, {1})";
    case Op::max: return "greatest({0}, {1})";
    case Op::floor: return "floor({0})";
    case Op::ceil: return "ceil({0})";
    case Op::round: return "rint({0})";
    case Op::sqrt: return "sqrt({0})";
    case Op::fma: return "fma({0}, {1}, {2})";
    case Op::copysign: return "copysign({0}, {1})";
    case Op::less: return "{0} < {1}";
    case Op::less_equal: return "{0} <= {1}";
    case Op::equal: return "{0} == {1}";
    case Op::not_equal: return "{0} != {1}";
    case Op::select: return "{0} ? {1} : {2}";
    default: throw std::logic_error("the operation takes no reals");
  }
}

std::string_view integer_pattern(Op op) {
  switch (op) {
    case Op::negate: return "WRAPPING((longv)0, -, {0})";
    case Op::add: return "WRAPPING({0}, +, {1})";
    case Op::subtract: return "WRAPPING({0}, -, {1})";
    case Op::multiply: return "WRAPPING({0}, *, {1})";
    case Op::remainder: return "{0} % ((({1} == (longv)0) | ({1} == (longv)-1)) ? (longv)1 : {1})";
    case Op::abs: return "{0} < (longv)0 ? WRAPPING((longv)0, -, {0}) : {0}";
    case Op::min: return "min({0}, {1})";
    case Op::max: return "max({0}, {1})";
    case Op::mix: return "mixed({0}, {1})";
    case Op::unit: return "to_unit({0})";
    case Op::less: return "TO_FLAG({0} < {1})";
    case Op::less_equal: return "TO_FLAG({0} <= {1})";
    case Op::equal: return "TO_FLAG({0} == {1})";
    case Op::not_equal: return "TO_FLAG({0} != {1})";
    case Op::select: return "TO_LONG({0}) ? {1} : {2}";
    default: throw std::logic_error("the operation takes no integers");
  }
}

// Small integers cannot overflow.
std::string_view small_pattern(Op op) {
  switch (op) {
    case Op::negate:
    case Op::add:
    case Op::subtract:
    case Op::multiply: return real_pattern(op);
    case Op::remainder: return "{0} % ({1} == 0 ? (smallv)1 : {1})";
    case Op::abs: return "max({0}, -{0})";
    case Op::select: return "TO_SMALL({0}) ? {1} : {2}";
    default: return integer_pattern(op);
  }
}

std::string_view flag_pattern(Op op) {
  if (op == Op::invert) return "!{0}";
  return op == Op::both ? "{0} & {1}" : "{0} | {1}";
}

std::string leaf(const Rule& rule, const Node& node) {
  switch (node.op) {
    case Op::literal:
      return node.type == ValueType::integer
                 ? fmt::format("as_long({:#x}UL)", static_cast<std::uint64_t>(node.value))
                 : real_literal(rule, std::bit_cast<double>(node.value));
    case Op::param: return fmt::format("param{}", node.value);
    case Op::row: return "grid_row(first_row + y, rows)";
    case Op::col:
      return node.read.dx == 0 ? "grid_cols(first_col + x, cols)"
                               : fmt::format("grid_cols(first_col + x + {}, cols)", node.read.dx);
    case Op::step: return "first_step + level";
    case Op::total: return fmt::format("VALUE_OF_TOTAL({})", node.value);
    case Op::counter:
      return node.value == static_cast<std::int64_t>(Counter::slice)
                 ? "counters.s1 + (long)get_global_id(2)"
                 : fmt::format("counters.s{}", node.value);
    case Op::rows: return "rows";
    case Op::along: return "TO_LONG(along + LANES)";
    case Op::depth: return "(long)depth";
    default: return "cols";
  }
}

std::string stored(const Rule& rule, std::string_view value, ElementType type) {
  if (type == ElementType::float64) return std::string(value);
  if (type == ElementType::float32 || type == ElementType::float16)
    return fmt::format("to_{}({})", name_of(type), value);
  const auto [low, high] = integer_range(type);
  return fmt::format("to_integer({}, {}, {})", value, real_literal(rule, low),
                     real_literal(rule, high));
}

// A real literal's value, or that of an integer one which is converted, as a window's count is.
std::optional<double> literal_value(const Tree& tree, const Node& node) {
  if (node.op == Op::literal) return std::bit_cast<double>(node.value);
  if (node.op != Op::convert) return std::nullopt;
  const Node& source = tree[node.operands.front()];
  if (source.op != Op::literal) return std::nullopt;
  return static_cast<double>(source.value);
}

// Cheaper ways to the same quotient, for the divisors that have one. Otherwise "".
std::string division_by_literal(const Rule& rule, const std::string& dividend, double value) {
  if (!(value >= 1 && value <= 0x1p20) || value != std::floor(value)) return {};
  const auto whole = static_cast<std::uint64_t>(value);
  const std::string reciprocal = real_literal(
      rule, rule.options.type == ElementType::float32 ? 1 / static_cast<float>(value) : 1 / value);
  if (std::has_single_bit(whole)) return fmt::format("{} * {}", dividend, reciprocal);
  return whole % 2 == 0
             ? ""
             : fmt::format("over_odd({}, {}, {})", dividend, real_literal(rule, value), reciprocal);
}

// Whether its integer operands are taken as small ones, and not widened.
bool takes_small(const Tree& tree, NodeId id, const std::set<NodeId>& small) {
  if (tree[id].type == ValueType::integer) return small.contains(id);
  return tree[id].op != Op::unit && std::ranges::all_of(tree[id].operands, [&](NodeId operand) {
           return tree[operand].type != ValueType::integer || small.contains(operand);
         });
}

std::string expression(const Rule& rule, const Tree& tree, NodeId id,
                       const std::set<NodeId>& small) {
  const Node& node = tree[id];
  const bool is_small = takes_small(tree, id, small);
  if (node.operands.empty()) {
    return small.contains(id) ? fmt::format("TO_SMALL((longv)({}))", leaf(rule, node))
                              : leaf(rule, node);
  }
  std::vector<std::string> operands;
  for (const NodeId operand : node.operands) {
    operands.push_back(!is_small && small.contains(operand) ? fmt::format("TO_LONG(v{})", operand)
                                                            : fmt::format("v{}", operand));
  }
  if (node.op == Op::store)
    return stored(rule, operands.front(), static_cast<ElementType>(node.value));
  if (node.op == Op::table) {
    const auto table = static_cast<std::size_t>(node.value);
    const Shape shape = shape_of(*rule.tree.tables[table]);
    return fmt::format("entry_of(constants + {}, {}, {}, {})", rule.table_places[table],
                       fmt::join(operands, ", "), shape.rows, shape.cols);
  }
  if (const std::string_view name = library_name(node); !name.empty()) {
    return fmt::format("each_{}({})", name, fmt::join(operands, ", "));
  }
  if (node.op == Op::divide) {
    const double divisor = literal_value(tree, tree[node.operands.back()]).value_or(0);
    if (std::string quick = division_by_literal(rule, operands.front(), divisor); !quick.empty())
      return quick;
  }
  const ValueType takes = tree[node.operands.back()].type;
  std::string_view pattern;
  if (node.op == Op::convert) {
    pattern = conversion_pattern(takes, node.type);
  } else if (takes == ValueType::flag) {
    pattern = flag_pattern(node.op);
  } else if (takes == ValueType::real) {
    const bool is_of_constants = node.op == Op::select &&
                                 !tree.find(node.operands[1], is_variable) &&
                                 !tree.find(node.operands[2], is_variable);
    pattern = is_of_constants ? "chosen({0}, {1}, {2})" : real_pattern(node.op);
  } else {
    pattern = is_small ? small_pattern(node.op) : integer_pattern(node.op);
  }
  operands.resize(3);
  return fmt::format(fmt::runtime(pattern), operands[0], operands[1], operands[2]);
}

std::string library_wrappers(const Rule& rule) {
  std::set<std::string> wrappers;
  for (NodeId id = 0; id < rule.tree.size(); ++id) {
    if (const std::string_view name = library_name(rule.tree[id]); !name.empty())
      wrappers.insert(fmt::format("DEFINE_EACH_{}({})\n", rule.tree[id].operands.size(), name));
  }
  return fmt::format("{}", fmt::join(wrappers, ""));
}

std::string tally_function(const Rule& rule) {
  std::string lists = "#define FOR_EACH_TALLIED(X)";
  for (const std::size_t field : rule.tallied_fields) lists += fmt::format(" X({})", field);
  lists += "\n#define FOR_EACH_TOTAL(X)";
  std::string body = statements(rule, rule.tree, rule.total_nodes,
                                [](const Read& read) { return fmt::format("now{}", read.field); });
  std::size_t words = 0;
  for (std::size_t i = 0; i < rule.totals.size(); ++i) {
    const Rule::Total& total = rule.totals[i];
    // Some compilers define min and max as macros, so the kinds go by their names in capitals.
    constexpr std::array kinds{"SUM", "MEAN", "MIN", "MAX", "COUNT", "CHANGED", "MAX_CHANGE"};
    const char* kind = kinds.at(static_cast<std::size_t>(total.kind));
    lists += fmt::format(" X({}, {}, {}, {}, {})", i, kind, total.first_word, total.end_word,
                         total.place);
    words = std::max(words, total.end_word);
    const Node& value = rule.tree[total.value];
    body +=
        fmt::format("  TAKE({}, {}, v{}, {});\n", kind, i, total.value,
                    value.op == Op::read ? fmt::format("before{}", value.read.field) : "(realv)0");
  }
  return fmt::format(
      "#define TALLIES 1\n#define TOTAL_WORDS {}\n#if WIDTH == 1\n#define WORDS_SPACE "
      "local\n#endif\n"
      "{}\n{}{}INLINE void tally(TALLY_PARAMETERS) {{\n{}}}\n",
      words, lists, embedded_text(kernel_templates, "totals"),
      embedded_text(kernel_templates, "tally_prelude"), body);
}

std::string update_function(const Rule& rule, std::size_t index) {
  const Rule::Stage& stage = rule.stages[index];
  const auto name_read = [&](const Read& read) {
    return fmt::format("read{}", stage.read_index(read));
  };
  std::string body = statements(rule, rule.tree, stage.nodes, name_read);
  for (const auto& [field, value] : stage.assignments) {
    body += fmt::format("  *result{} = v{};\n", field, value);
    const SideReach depths = rule.fixed_depths(stage, field);
    if (depths.is_zero()) continue;
    std::string is_fixed = fmt::format("IS_FIXED(((int4)({}, {}, {}, {})))", depths.top,
                                       depths.bottom, depths.left, depths.right);
    if (depths.front + depths.back > 0)
      is_fixed += fmt::format(" | IS_FIXED_ALONG({}, {})", depths.front, depths.back);
    body += fmt::format("  if (at_edge) *result{} = {} ? {} : v{};\n", field, is_fixed,
                        name_read({field, 0, 0}), value);
  }
  return fmt::format("INLINE void update{0}(UPDATE_PARAMETERS({0})) {{\n{1}}}\n", index, body);
}

std::string tap_functions(const Rule& rule) {
  std::string body;
  for (const std::size_t field : rule.tapped_fields) {
    if (const auto type = rule.stored_types[field])
      body += fmt::format("  if (field == {}) return {};\n", field, stored(rule, "value", *type));
  }
  return fmt::format(
      "#define RECORD {}\nINLINE realv stored(int field, realv value) {{\n{}  return "
      "value;\n}}\n{}",
      TapTable(rule).record_reals(), body, embedded_text(kernel_templates, "taps"));
}

}  // namespace

// Its bits are written, which no locale or compiler can read differently.
std::string real_literal(const Rule& rule, double value) {
  if (rule.options.type == ElementType::float64)
    return fmt::format("as_double({:#x}UL)", std::bit_cast<std::uint64_t>(value));
  return fmt::format("as_float({:#x}U)", std::bit_cast<std::uint32_t>(static_cast<float>(value)));
}

// The values are not const, since clang would fold a long chain by recursion.
std::string statements(const Rule& rule, const Tree& tree, const std::vector<NodeId>& nodes,
                       const NameRead& name_read) {
  const std::set<NodeId> small = small_integers(tree, nodes);
  std::string body;
  for (const NodeId id : nodes) {
    const Node& node = tree[id];
    if (sorts_operands(node)) {
      body += median_statements(tree, id);
      continue;
    }
    constexpr std::array types{"flagv", "longv", "realv"};
    body += fmt::format(
        "  {} v{} = {};\n",
        small.contains(id) ? "smallv" : types.at(static_cast<std::size_t>(node.type)), id,
        node.op == Op::read ? name_read(node.read) : expression(rule, tree, id, small));
  }
  return body;
}

std::string update_source(const Rule& rule, bool tallies) {
  std::string text =
      fmt::format("{}{}", embedded_text(kernel_templates, "arithmetic"), library_wrappers(rule));
  for (std::size_t stage = 0; stage < rule.stages.size(); ++stage)
    text += update_function(rule, stage);
  if (rule.takes_taps()) text += tap_functions(rule);
  return tallies ? text + tally_function(rule) : text;
}

}  // namespace chunkrun
