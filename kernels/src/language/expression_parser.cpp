#include "language/expression_parser.hpp"

#include "language/functions.hpp"

#include <bit>
#include <cmath>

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
      varying_cell_sizes_(std::move(varying_cell_sizes)) {}

const Token& ExpressionParser::take_name() {
  if (peek().kind != Token::Kind::name) fail_expecting("a name");
  const Token& name = take();
  if (contains(keywords, name.text))
    fail(name, fmt::format("{} is a keyword, and cannot be a name.", quote(name.text)));
  return name;
}

std::optional<NodeId> ExpressionParser::value_named(std::string_view name) {
  const auto found = program_.values.find(name);
  return found == program_.values.end() ? predefined_value(tree_, name) : found->second;
}

std::optional<std::size_t> ExpressionParser::find_field(std::string_view name) const {
  for (std::size_t i = 0; i < program_.fields.size(); ++i) {
    if (program_.fields[i].name == name) return i;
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

NodeId ExpressionParser::parse_with_totals(std::vector<Condition::Total>& totals) {
  totals_ = &totals;
  const NodeId holds = tree_.convert(parse_expression(), ValueType::flag);
  totals_ = nullptr;
  return holds;
}

// Every recursion passes through here, which keeps both the stack and the tree bounded.
template <class Parse>
NodeId ExpressionParser::nested(Parse parse_part) {
  if (++depth_ > limits::nesting) {
    fail(peek(), fmt::format("expressions may nest at most {} deep.", limits::nesting));
  }
  const NodeId result = parse_part();
  --depth_;
  check_size();
  return result;
}

void ExpressionParser::check_size() const {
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
    check_size();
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

void ExpressionParser::check_fold(const Token& name, NodeId only_argument) {
  const std::vector<NodeId> parts = tree_.needed_by({&only_argument, 1});
  if (std::none_of(parts.begin(), parts.end(), [&](NodeId id) { return is_of_cell(tree_[id]); }))
    return;
  warn(name,
       fmt::format("{0} of one value works on this cell alone, and not on the whole grid. For a "
                   "neighbourhood, give a window, as in {0}(u[-1..1,-1..1]). For the whole grid, "
                   "take the figure from 'chunkrun stats', and pass it as a param.",
                   name.text));
}

NodeId ExpressionParser::parse_unary() {
  const auto operand = [&] { return nested([&] { return parse_unary(); }); };
  if (accept("+")) return operand();
  if (accept("-")) return tree_.apply(Op::negate, {operand()});
  if (accept("!")) return tree_.apply(Op::invert, {operand()});
  if (accept("(")) {
    const NodeId inner = parse_expression();
    expect(")");
    return inner;
  }
  if (peek().kind == Token::Kind::integer) return tree_.integer(parse_whole_number());
  if (peek().kind == Token::Kind::real) {
    const std::optional<double> value = parse_real(peek().text);
    if (!value) fail(peek(), "this number is outside the range of float64.");
    take();
    return tree_.real(*value);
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

NodeId ExpressionParser::parse_named_value() {
  const Token& name = peek();
  const std::vector<NodeId> cells = parse_cells();
  if (cells.size() > 1) {
    fail(name, "a window must be an argument, by itself, of a fold such as sum or median.");
  }
  return cells.front();
}

// `name`, `name[dy,dx]` or the window `name[a..b,c..d]`, row by row.
std::vector<NodeId> ExpressionParser::parse_cells() {
  const Token& name = take_name();
  if (const auto let = outdated_lets.find(name.text); let != outdated_lets.end()) {
    fail(name, fmt::format("{} reads {}, which an earlier stage has changed since. Define it again "
                           "here, or assign it to a field to keep its value.",
                           quote(name.text), quote(let->second)));
  }
  if (const std::optional<NodeId> value =
          contains(cell_size_names, name.text) ? cell_size(name) : value_named(name.text)) {
    if (peek().text == "[") {
      fail(peek(),
           fmt::format("only fields have neighbours, and {} is not a field.", quote(name.text)));
    }
    return {*value};
  }
  const std::size_t field = field_named(name);
  if (!has_all_fields) program_.fields[field].is_read = true;
  if (!accept("[")) return {tree_.read({field, 0, 0})};
  const OffsetRange down = parse_offsets();
  if (peek().text == "]")
    fail(peek(),
         fmt::format("a neighbour has two offsets, rows first, as in {}[-1,0].", name.text));
  expect(",");
  const OffsetRange across = parse_offsets();
  expect("]");
  if (down.size() * across.size() > limits::fold_cells) {
    fail(name, fmt::format("a window may have at most {} cells.", limits::fold_cells));
  }
  // Equal windows add no operations, but each takes time and memory.
  const std::int64_t count = down.size() * across.size();
  if (count > 1 && (fold_cells_ += count) > limits::all_fold_cells) {
    fail(name, fmt::format("a stencil's windows may have at most {} cells in all.",
                           limits::all_fold_cells));
  }
  std::vector<NodeId> cells;
  for (std::int64_t dy = down.first; dy <= down.last; ++dy) {
    for (std::int64_t dx = across.first; dx <= across.last; ++dx)
      cells.push_back(tree_.read({field, dy, dx}));
  }
  return cells;
}

NodeId ExpressionParser::cell_size(const Token& name) {
  if (contains(varying_cell_sizes_, name.text)) {
    if (!find_field(name.text)) program_.fields.push_back({std::string(name.text), name.offset});
    return tree_.read({*find_field(name.text), 0, 0});
  }
  const bool is_eastwards = name.text == cell_size_names.front();
  if (!value_named(name.text)) {
    add_param(name, tree_.real(is_eastwards ? 1 : -1),
              fmt::format("a cell's size in metres {}, by default from the file's coordinates",
                          is_eastwards ? "eastwards" : "northwards"));
  }
  return *value_named(name.text);
}

ExpressionParser::OffsetRange ExpressionParser::parse_offsets() {
  const Token& start = peek();
  const std::int64_t first = parse_offset();
  const OffsetRange range{first, accept("..") ? parse_offset() : first};
  if (peek().text == ":")
    fail(peek(), "a window is written with two points and includes both ends, as in u[-1..1,0].");
  if (range.size() < 1) fail(start, "this range is empty. Put the lower offset first.");
  return range;
}

std::int64_t ExpressionParser::parse_offset() {
  const bool is_negative = accept("-");
  if (!is_negative) accept("+");
  if (peek().kind != Token::Kind::integer)
    fail_expecting("a whole number as the offset from this cell, as in u[-1,0] or u[-1..1,0]");
  const Token& token = peek();
  const std::int64_t distance = parse_whole_number();
  if (distance > limits::reach)
    fail(token, fmt::format("an offset may be at most {}.", limits::reach));
  return is_negative ? -distance : distance;
}

bool ExpressionParser::is_at_window() const {
  if (peek().kind != Token::Kind::name || peek(1).text != "[") return false;
  std::size_t ahead = 2;
  while (peek(ahead).text != "]" && peek(ahead).text != "[" &&
         peek(ahead).kind != Token::Kind::text_end)
    ++ahead;
  return peek(ahead + 1).text == "," || peek(ahead + 1).text == ")";
}

// In a condition, min and max of one argument are totals, and of several are the usual functions.
bool ExpressionParser::is_at_total() const {
  if (totals_ == nullptr || !contains(total_names, peek().text)) return false;
  int depth = 0;
  for (std::size_t ahead = 1; peek(ahead).kind != Token::Kind::text_end; ++ahead) {
    const std::string_view text = peek(ahead).text;
    depth += (text == "(" || text == "[" ? 1 : 0) - (text == ")" || text == "]" ? 1 : 0);
    if (depth == 0 || (depth == 1 && text == ",")) return depth == 0;
  }
  return true;
}

NodeId ExpressionParser::parse_total() {
  const Token& name = take();
  const auto kind = static_cast<TotalKind>(
      std::find(total_names.begin(), total_names.end(), name.text) - total_names.begin());
  std::vector<Condition::Total>& totals = *totals_;
  expect("(");
  const NodeId value = tree_.convert(parse_expression(), ValueType::real);
  expect(")");
  if (kind >= TotalKind::changed && tree_[value].op != Op::read)
    fail(name, fmt::format("{} takes the name of a field.", quote(name.text)));
  for (const NodeId id : tree_.needed_by({&value, 1})) {
    const Node& node = tree_[id];
    if (node.op == Op::param && static_cast<std::size_t>(node.value) >= limits::params)
      fail(name, "one total cannot be inside another, and nor can epsilon().");
    if (node.read.dy != 0 || node.read.dx != 0)
      fail(name, "a total takes an expression of one cell, with no neighbours.");
  }
  std::size_t index = 0;
  while (index < totals.size() && (totals[index].kind != kind || totals[index].value != value))
    ++index;
  if (index == limits::totals)
    fail(name, fmt::format("a condition may have at most {} totals.", limits::totals));
  if (index == totals.size()) totals.push_back({kind, value});
  return tree_.param(limits::params + index);
}

// A fact about the inputs is a param that is named as it is written, which no other name can be.
NodeId ExpressionParser::parse_fact(const Token& name) {
  const bool is_of_field = name.text == "metres_in";
  expect("(");
  std::string_view field;
  if (is_of_field) {
    field = peek().text;
    if (value_named(field)) fail_expecting("the name of a field");
    field_named(take_name());
  }
  expect(")");
  if (name.text == "epsilon") {
    if (totals_ == nullptr || !has_all_fields)
      fail(name, "epsilon() may stand only in a stop test.");
    return tree_.param(Condition::epsilon_param);
  }
  const std::string fact = fmt::format("{}({})", name.text, field);
  if (!value_named(fact)) {
    add_param(
        {name.kind, fact, name.offset}, tree_.real(is_of_field ? 1 : 0),
        is_of_field ? "by default from the file's units" : "1 if the file is stored as (x, y)");
  }
  return *value_named(fact);
}

NodeId ExpressionParser::parse_call() {
  if (is_at_total()) return parse_total();
  const Token& name = take();
  if (contains(std::array{"axes_swapped", "metres_in", "epsilon"}, name.text))
    return parse_fact(name);
  const Function* function = find_function(name.text);
  if (function == nullptr) {
    std::string hint = hint_for_call(name.text);
    if (find_field(name.text)) hint = fmt::format(" A neighbour is written {}[-1,0].", name.text);
    fail(name, fmt::format("{} is not a function.{}", quote(name.text),
                           hint.empty() ? suggestion(name.text, function_names()) : hint));
  }
  expect("(");
  const std::size_t first_argument = position();
  std::vector<NodeId> arguments;
  do {
    if (function->arity == 0 && is_at_window()) {
      const std::vector<NodeId> cells = parse_cells();
      arguments.insert(arguments.end(), cells.begin(), cells.end());
    } else {
      arguments.push_back(parse_expression());
    }
    if (arguments.size() > limits::operations) fail(name, "this call has too many arguments.");
  } while (accept(","));
  if (function->arity == 0 && arguments.size() == 1 &&
      text_since(first_argument).find("..") == std::string_view::npos)
    check_fold(name, arguments.front());
  expect(")");
  if (function->arity != 0 && arguments.size() != function->arity) {
    fail(name, fmt::format("{} takes {} argument{}, not {}.", quote(name.text), function->arity,
                           function->arity == 1 ? "" : "s", arguments.size()));
  }
  return function->apply(tree_, arguments);
}

}  // namespace chunkrun
