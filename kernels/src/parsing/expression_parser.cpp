#include "parsing/expression_parser.hpp"

#include <bit>
#include <cmath>

#include "language/functions.hpp"

namespace chunkrun {
namespace {

std::string on_one_line(std::string_view text) {
  std::string line;
  for (const char c : text) {
    const bool is_space = std::string_view(" \t\r\n").find(c) != std::string_view::npos;
    if (!is_space || !line.ends_with(' ')) line += is_space ? ' ' : c;
  }
  return line;
}

struct BinaryOperator {
  std::string_view symbol;
  int precedence;
  Op op;
  bool swaps_operands = false;
};

constexpr std::array<BinaryOperator, 13> binary_operators{{
    {"||", 1, Op::either},
    {"&&", 2, Op::both},
    {"==", 3, Op::equal},
    {"!=", 3, Op::not_equal},
    {"<", 4, Op::less},
    {"<=", 4, Op::less_equal},
    {">", 4, Op::less, true},
    {">=", 4, Op::less_equal, true},
    {"+", 5, Op::add},
    {"-", 5, Op::subtract},
    {"*", 6, Op::multiply},
    {"/", 6, Op::divide},
    {"%", 6, Op::remainder},
}};

}  // namespace

ExpressionParser::ExpressionParser(Program& program, const SourceText& source,
                                   std::vector<std::string> varying_cell_sizes)
    : TokenCursor(source),
      program_(program),
      tree_(program.tree),
      varying_cell_sizes_(std::move(varying_cell_sizes)),
      checked_nodes_(program.tree.size()) {}

const Token& ExpressionParser::take_name() {
  if (peek().kind != Token::Kind::name) fail_expecting("a name");
  const Token& name = take();
  if (contains(keywords, name.text))
    fail(name, fmt::format("{} is a keyword, and cannot be a name.", quote(name.text)));
  return name;
}

std::optional<NodeId> ExpressionParser::value_named(std::string_view name) {
  const auto found = program_.values.find(name);
  return found == program_.values.end() ? predefined_value(tree_, name, program_.is_volume)
                                        : found->second;
}

std::optional<std::size_t> ExpressionParser::find_field(std::string_view name) const {
  for (std::size_t i = 0; i < program_.fields.size(); ++i) {
    if (program_.fields[i].name == name) return i;
  }
  return std::nullopt;
}

std::optional<std::size_t> ExpressionParser::find_table(std::string_view name) const {
  for (std::size_t i = 0; i < tree_.tables.size(); ++i) {
    if (tree_.tables[i]->name == name) return i;
  }
  return std::nullopt;
}

std::size_t ExpressionParser::field_named(const Token& name) {
  if (const auto field = find_field(name.text)) return *field;
  if (has_all_fields) {
    const std::vector<std::string> fields = Program::names_of(program_.fields);
    std::vector<std::string> known = fields;
    for (const auto& value : program_.values) known.push_back(value.first);
    fail(name, fmt::format("unknown field {}. The fields are {}.{}", quote(name.text),
                           quote_all(fields), suggestion(name.text, known)));
  }
  if (program_.fields.size() >= limits::fields)
    fail(name, fmt::format("a stencil may have at most {} fields.", limits::fields));
  program_.fields.push_back({std::string(name.text), name.offset});
  return program_.fields.size() - 1;
}

void ExpressionParser::add_param(const Token& name, NodeId default_value, std::string help) {
  if (program_.params.size() == limits::params)
    fail(name, fmt::format("a stencil may have at most {} params.", limits::params));
  program_.values.emplace(name.text, tree_.param(program_.params.size()));
  program_.params.push_back(
      {std::string(name.text), tree_.convert(default_value, ValueType::real), std::move(help)});
}

void ExpressionParser::require_only(const Token& start, NodeId value, std::string_view rule,
                                    Op allowed) const {
  const std::vector<std::string> params = Program::names_of(program_.params);
  const std::optional<Node> stray = tree_.find(value, [&](const Node& node) {
    const auto index = static_cast<std::size_t>(node.value);
    if (node.op == Op::param) return index < params.size() && program_.is_cell_size(params[index]);
    return is_variable(node) && node.op != allowed;
  });
  if (!stray) return;
  if (stray->op != Op::read) fail(start, fmt::format("{}.", rule));
  const std::string& name = program_.fields[stray->read.field].name;
  fail(start, fmt::format("{}, and {} is not one.{}", rule, quote(name), suggestion(name, params)));
}

NodeId ExpressionParser::parse_value() {
  const NodeId value = parse_expression();
  require_single(value);
  return value;
}

NodeId ExpressionParser::parse_with_totals(std::vector<Condition::Total>& totals,
                                           bool may_read_neighbours) {
  totals_ = &totals;
  as_params_.clear();
  totals_may_read_neighbours_ = may_read_neighbours;
  const NodeId value = parse_value();
  totals_ = nullptr;
  return value;
}

// Every recursion passes through here, which keeps both the stack and the tree bounded.
template <class Parse>
NodeId ExpressionParser::nested(Parse parse_part) {
  if (++depth_ > limits::nesting) {
    fail(peek(), fmt::format("expressions may nest at most {} deep.", limits::nesting));
  }
  const NodeId result = parse_part();
  if (--depth_ == 0) results_.clear();
  check_new_nodes();
  return result;
}

void ExpressionParser::require_single(NodeId value) const {
  if (tree_[value].op != Op::cells) return;
  const char* rule = "a window must be an argument, by itself, of a fold such as sum or median.";
  const auto mention = window_mentions_.find(value);
  if (mention == window_mentions_.end()) fail(peek(), rule);
  mention->second.first.fail(mention->second.second, rule);
}

void ExpressionParser::check_new_nodes() {
  for (; checked_nodes_ < tree_.size(); ++checked_nodes_) {
    for (const NodeId operand : tree_[checked_nodes_].operands) require_single(operand);
  }
  if (tree_.size() > limits::operations) {
    fail(peek(), fmt::format("a stencil may have at most {} operations.", limits::operations));
  }
}

NodeId ExpressionParser::parse_expression() {
  return nested([&] {
    const NodeId condition = parse_binary(1);
    if (!accept("?")) return condition;
    const NodeId if_true = parse_expression();
    expect(":");
    return tree_.apply(Op::select, {condition, if_true, parse_expression()});
  });
}

NodeId ExpressionParser::parse_binary(int least_precedence) {
  const std::size_t start = position();
  NodeId left = parse_unary();
  for (int earlier_precedence = 0;;) {
    const auto* found =
        std::find_if(binary_operators.begin(), binary_operators.end(),
                     [&](const BinaryOperator& op) { return op.symbol == peek().text; });
    if (found == binary_operators.end() || found->precedence < least_precedence) return left;
    const std::string_view left_text = text_since(start);
    const Token& symbol = take();
    const NodeId right = parse_binary(found->precedence + 1);
    const NodeId result = tree_.apply(
        found->op, found->swaps_operands ? std::vector{right, left} : std::vector{left, right});
    if (found->op >= Op::less && found->op <= Op::not_equal) {
      check_comparison(symbol, found->precedence == earlier_precedence, left, right);
      if (totals_ != nullptr)
        comparisons.insert(
            {result,
             {left, right, on_one_line(left_text.substr(0, 200)), std::string(symbol.text)}});
    }
    earlier_precedence = found->precedence;
    left = result;
    check_new_nodes();
  }
}

void ExpressionParser::warn(const Token& token, std::string_view message) {
  constexpr std::size_t most_warnings = 8;
  if (program_.warnings.size() < most_warnings) program_.warnings.push_back(remark(token, message));
}

void ExpressionParser::check_comparison(const Token& symbol, bool is_chained, NodeId left,
                                        NodeId right) {
  if (is_chained) {
    warn(symbol, fmt::format("comparisons do not chain, so this compares the 0 or 1 from the one "
                             "before. Write a {0} b && b {0} c.",
                             symbol.text));
  }
  const auto is_nan = [&](NodeId id) {
    return tree_[id].op == Op::literal && tree_[id].type == ValueType::real &&
           std::isnan(std::bit_cast<double>(tree_[id].value));
  };
  if (is_nan(left) || is_nan(right))
    warn(symbol, "a comparison with nan has the same result in every cell. Write isnan(x).");
}

NodeId ExpressionParser::parse_unary() {
  const auto operand = [&] { return nested([&] { return parse_unary(); }); };
  if (accept("+")) return operand();
  if (accept("-")) return tree_.apply(Op::negate, {operand()});
  if (accept("!")) return tree_.apply(Op::invert, {operand()});
  if (peek().kind == Token::Kind::integer) return tree_.integer(parse_whole_number());
  if (peek().kind == Token::Kind::real) {
    const std::optional<double> value = parse_real(peek().text);
    if (!value) fail(peek(), "this number is outside the range of float64.");
    take();
    return tree_.real(*value);
  }
  const Token& start = peek();
  NodeId value = parse_primary();
  while (peek().text == "[") {
    value = parse_bracket(start, value);
    check_new_nodes();
  }
  return value;
}

NodeId ExpressionParser::parse_primary() {
  if (accept("(")) {
    const NodeId inner = parse_expression();
    expect(")");
    return inner;
  }
  if (peek().kind != Token::Kind::name) fail_expecting("a value");
  return peek(1).text == "(" ? parse_call() : parse_named_value();
}

std::int64_t ExpressionParser::parse_whole_number() {
  const std::optional<std::int64_t> value = parse_integer(peek().text);
  if (!value) fail(peek(), "this integer does not fit in 64 bits. Add a point to make it a real.");
  take();
  return *value;
}

std::optional<NodeId> ExpressionParser::argument_named(std::string_view name) const {
  if (calls_.empty()) return std::nullopt;
  const std::vector<std::string>& names = program_.functions[calls_.back().function].parameters;
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) return std::nullopt;
  return calls_.back().arguments[static_cast<std::size_t>(found - names.begin())];
}

NodeId ExpressionParser::parse_named_value() {
  const Token& name = take_name();
  if (const std::optional<NodeId> argument = argument_named(name.text)) return *argument;
  if (const auto let = outdated_lets.find(name.text); let != outdated_lets.end() && !is_trying_)
    fail(name, fmt::format("{} {}", quote(name.text), let->second));
  if (const std::optional<std::size_t> table = find_table(name.text))
    return parse_table_entry(name, *table);
  const bool is_cell_size = program_.is_cell_size(name.text);
  const std::optional<NodeId> value = is_cell_size ? cell_size(name) : value_named(name.text);
  if (!value) {
    const std::size_t field = field_named(name);
    if (!has_all_fields) program_.fields[field].is_read = true;
    return tree_.read({field, 0, 0});
  }
  if (peek().text == "[" && !is_cell_size &&
      contains(Program::names_of(program_.params), name.text)) {
    fail(peek(),
         fmt::format("{} is a param, which is the same in every cell and has no neighbours.",
                     quote(name.text)));
  }
  if (repeat_depth > 0 && !is_trying_)
    lets_used.try_emplace({std::string(name.text), *value}, name);
  return with_totals_as_params(name, *value);
}

NodeId ExpressionParser::hidden_field(const Token& name) {
  if (!find_field(name.text)) program_.fields.push_back({std::string(name.text), name.offset});
  return tree_.read({*find_field(name.text), 0, 0});
}

NodeId ExpressionParser::cell_size(const Token& name) {
  if (contains(varying_cell_sizes_, name.text)) return hidden_field(name);
  const bool is_northwards = name.text == cell_size_names.back();
  if (!value_named(name.text)) {
    add_param(name, tree_.real(is_northwards ? -1 : 1),
              fmt::format("a cell's size in metres {}, by default from the file's coordinates",
                          is_northwards                  ? "northwards"
                          : name.text == plane_step_name ? "upwards"
                                                         : "eastwards"));
  }
  return *value_named(name.text);
}

}  // namespace chunkrun
