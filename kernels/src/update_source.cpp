#include "update_source.hpp"

#include <fmt/format.h>

#include <bit>
#include <kernel_templates.hpp>
#include <set>

namespace chunkrun {
namespace {

// The library functions, which prelude.cl calls lane by lane.
std::string_view library_name(const Node& node) {
  if (node.op == Op::remainder && node.type == ValueType::real) return "fmod";
  if (node.op < Op::hypot) return {};
  constexpr std::array names{"hypot", "pow",  "exp",  "log",  "sin",   "cos",
                             "tan",   "asin", "acos", "atan", "atan2", "tanh"};
  return names.at(static_cast<std::size_t>(node.op) - static_cast<std::size_t>(Op::hypot));
}

std::string_view conversion_pattern(ValueType from, ValueType to) {
  if (to == ValueType::flag)
    return from == ValueType::real ? "{0} != (realv)0" : "TO_FLAG({0} != (longv)0)";
  if (from == ValueType::integer) return "TO_REAL({0})";
  return to == ValueType::real ? "{0} ? (realv)1 : (realv)0" : "TO_LONG({0}) ? (longv)1 : (longv)0";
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
    case Op::less: return "TO_FLAG({0} < {1})";
    case Op::less_equal: return "TO_FLAG({0} <= {1})";
    case Op::equal: return "TO_FLAG({0} == {1})";
    case Op::not_equal: return "TO_FLAG({0} != {1})";
    case Op::select: return "TO_LONG({0}) ? {1} : {2}";
    default: throw std::logic_error("the operation takes no integers");
  }
}

std::string_view flag_pattern(Op op) {
  if (op == Op::invert) return "!{0}";
  return op == Op::both ? "{0} & {1}" : "{0} | {1}";
}

// Reals are written as their bits, which no locale or compiler can read differently.
std::string literal(const Rule& rule, const Node& node) {
  if (node.type == ValueType::integer) return fmt::format("{}L", node.value);
  if (rule.options.type == ElementType::float64) {
    return fmt::format("as_double({:#x}UL)", static_cast<std::uint64_t>(node.value));
  }
  const auto value = static_cast<float>(std::bit_cast<double>(node.value));
  return fmt::format("as_float({:#x}U)", std::bit_cast<std::uint32_t>(value));
}

std::string leaf(const Rule& rule, const Node& node) {
  switch (node.op) {
    case Op::literal: return literal(rule, node);
    case Op::param: return fmt::format("param{}", node.value);
    case Op::read: return fmt::format("read{}", rule.read_index(node));
    case Op::row: return "grid_row(first_row + y, rows)";
    case Op::col: return "grid_cols(first_col + x, cols)";
    case Op::step: return "first_step + level";
    case Op::rows: return "rows";
    default: return "cols";
  }
}

std::string expression(const Rule& rule, const Node& node) {
  if (node.operands.empty()) return leaf(rule, node);
  std::vector<std::string> operands;
  for (const NodeId id : node.operands) operands.push_back(fmt::format("v{}", id));
  if (const std::string_view name = library_name(node); !name.empty()) {
    return fmt::format("each_{}({})", name, fmt::join(operands, ", "));
  }
  const ValueType takes = rule.tree()[node.operands.back()].type;
  std::string_view pattern;
  if (node.op == Op::convert) {
    pattern = conversion_pattern(takes, node.type);
  } else if (takes == ValueType::flag) {
    pattern = flag_pattern(node.op);
  } else {
    pattern = takes == ValueType::real ? real_pattern(node.op) : integer_pattern(node.op);
  }
  operands.resize(3);
  return fmt::format(fmt::runtime(pattern), operands[0], operands[1], operands[2]);
}

// A line for each node. They are not const, since clang would fold a long chain by recursion.
std::string statements(const Rule& rule, const std::vector<NodeId>& nodes, bool in_tally) {
  std::string body;
  for (const NodeId id : nodes) {
    const Node& node = rule.tree()[id];
    constexpr std::array types{"flagv", "longv", "realv"};
    body += fmt::format("  {} v{} = {};\n", types.at(static_cast<std::size_t>(node.type)), id,
                        in_tally && node.op == Op::read
                            ? fmt::format("now{}", rule.field_number(node.read.field))
                            : expression(rule, node));
  }
  return body;
}

std::string library_wrappers(const Rule& rule) {
  std::set<std::string> wrappers;
  for (const auto* nodes : {&rule.nodes, &rule.total_nodes}) {
    for (const NodeId id : *nodes) {
      const Node& node = rule.tree()[id];
      if (const std::string_view name = library_name(node); !name.empty())
        wrappers.insert(fmt::format("DEFINE_EACH_{}({})\n", node.operands.size(), name));
    }
  }
  return fmt::format("{}", fmt::join(wrappers, ""));
}

std::string tally_function(const Rule& rule) {
  std::string lists = "#define FOR_EACH_TALLIED(X)";
  for (const std::size_t field : rule.tallied_fields) lists += fmt::format(" X({})", field);
  lists += "\n#define FOR_EACH_TOTAL(X)";
  std::string body = statements(rule, rule.total_nodes, true);
  for (std::size_t i = 0; i < rule.totals.size(); ++i) {
    const Rule::Total& total = rule.totals[i];
    // Some compilers define min and max as macros, so the kinds go by their names in capitals.
    constexpr std::array kinds{"SUM", "MEAN", "MIN", "MAX", "COUNT", "CHANGED", "MAX_CHANGE"};
    const char* kind = kinds.at(static_cast<std::size_t>(total.kind));
    lists += fmt::format(" X({}, {}, {})", i, kind, total.first_word);
    const Node& value = rule.tree()[total.value];
    body += fmt::format(
        "  TAKE_{}(own->total{}, v{}, {});\n", kind, i, total.value,
        value.op == Op::read ? fmt::format("before{}", rule.field_number(value.read.field)) : "0");
  }
  return fmt::format("#define TALLIES 1\n{}\n{}{}INLINE void tally(TALLY_PARAMETERS) {{\n{}}}\n",
                     lists, embedded_text(kernel_templates, "totals"),
                     embedded_text(kernel_templates, "tally_prelude"), body);
}

std::string update_function(const Rule& rule) {
  std::string body = statements(rule, rule.nodes, false);
  for (const Assignment& assignment : rule.assignments) {
    body += fmt::format("  *result{} = ", assignment.field);
    if (rule.has_fixed_edge())
      body += fmt::format("keep ? read{} : ", rule.read_index(Read{assignment.field, 0, 0}));
    body += fmt::format("v{};\n", assignment.value);
  }
  return fmt::format("{}INLINE void update(UPDATE_PARAMETERS) {{\n{}}}\n", library_wrappers(rule),
                     body);
}

std::string lists(const Rule& rule) {
  std::string text = "#define FOR_EACH_READ(X)";
  for (std::size_t i = 0; i < rule.reads.size(); ++i) {
    text += fmt::format(" X({}, {}, {}, {})", i, rule.reads[i].field, rule.reads[i].dy,
                        rule.reads[i].dx);
  }
  const auto list_fields = [&](const char* name, bool FieldAccess::*is_listed) {
    text += fmt::format("\n#define {}(X)", name);
    for (std::size_t i = 0; i < rule.footprint.fields.size(); ++i) {
      if (rule.footprint.fields[i].*is_listed) text += fmt::format(" X({})", i);
    }
  };
  list_fields("FOR_EACH_INPUT", &FieldAccess::read);
  list_fields("FOR_EACH_OUTPUT", &FieldAccess::written);
  text += "\n#define FOR_EACH_PARAM(X)";
  for (const auto& param : rule.params) text += fmt::format(" X({})", param.first);
  return text + "\n";
}

// Wrapped and fixed edges are never looked past by a cell that counts, so any mode will do.
std::string_view mode_name(const Edge& edge) {
  switch (edge.mode) {
    case EdgeMode::reflect: return "REFLECT";
    case EdgeMode::mirror: return "MIRROR";
    case EdgeMode::constant: return "CONSTANT";
    default: return "NEAREST";
  }
}

bool uses(const Rule& rule, Op op) {
  const auto is_op = [&](NodeId id) { return rule.tree()[id].op == op; };
  return std::any_of(rule.nodes.begin(), rule.nodes.end(), is_op) ||
         std::any_of(rule.total_nodes.begin(), rule.total_nodes.end(), is_op);
}

}  // namespace

std::string update_source(const Rule& rule, std::int64_t width, bool tallies) {
  const Boundary& boundary = rule.options.boundary;
  const SideReach fixed = rule.fixed_depths();
  std::string text;
  const auto define = [&](const char* name, const auto& value) {
    text += fmt::format("#define {} {}\n", name, value);
  };
  define("REAL_BYTES", size_of(rule.options.type));
  define("WIDTH", width);
  define("REACH_Y", rule.footprint.reach.rows);
  define("REACH_X", rule.footprint.reach.cols);
  define("TOP", mode_name(boundary.top));
  define("BOTTOM", mode_name(boundary.bottom));
  define("LEFT", mode_name(boundary.left));
  define("RIGHT", mode_name(boundary.right));
  define("FIXED_TOP", fixed.top);
  define("FIXED_BOTTOM", fixed.bottom);
  define("FIXED_LEFT", fixed.left);
  define("FIXED_RIGHT", fixed.right);
  define("ROW_WRAPS", int{rule.footprint.wraps_rows && uses(rule, Op::row)});
  define("COL_WRAPS", int{rule.footprint.wraps_cols && uses(rule, Op::col)});
  return fmt::format("{}{}{}\n{}\n{}", text, lists(rule),
                     embedded_text(kernel_templates, "prelude"), update_function(rule),
                     tallies ? tally_function(rule) : "");
}

}  // namespace chunkrun
