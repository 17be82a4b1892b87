#include "expression_parser.hpp"

#include "functions.hpp"

namespace chunkrun {
namespace {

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
  NodeId left = parse_unary();
  while (true) {
    const auto* found =
        std::find_if(binary_operators.begin(), binary_operators.end(),
                     [&](const BinaryOperator& op) { return op.symbol == peek().text; });
    if (found == binary_operators.end() || found->precedence < least_precedence) return left;
    take();
    NodeId right = parse_binary(found->precedence + 1);
    if (found->swaps_operands) std::swap(left, right);
    left = tree_.apply(found->op, {left, right});
    check_size();
  }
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
  if (range.size() < 1) fail(start, "this range is empty. Put the lower offset first.");
  return range;
}

std::int64_t ExpressionParser::parse_offset() {
  const bool is_negative = accept("-");
  if (!is_negative) accept("+");
  if (peek().kind != Token::Kind::integer) fail_expecting("a whole number as the offset");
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
  const std::size_t index = totals.size();
  expect("(");
  const NodeId value = tree_.convert(parse_expression(), ValueType::real);
  expect(")");
  if (totals.size() != index) fail(name, "one total cannot be inside another.");
  if (index == limits::totals)
    fail(name, fmt::format("a condition may have at most {} totals.", limits::totals));
  if (kind >= TotalKind::changed && tree_[value].op != Op::read)
    fail(name, fmt::format("{} takes the name of a field.", quote(name.text)));
  for (const NodeId id : tree_.needed_by({&value, 1})) {
    if (tree_[id].read.dy != 0 || tree_[id].read.dx != 0)
      fail(name, "a total takes an expression of one cell, with no neighbours.");
  }
  totals.push_back({kind, value});
  return tree_.param(limits::params + index);
}

NodeId ExpressionParser::parse_call() {
  if (is_at_total()) return parse_total();
  const Token& name = take();
  const Function* function = find_function(name.text);
  if (function == nullptr) {
    fail(name, fmt::format("{} is not a function.{}", quote(name.text),
                           suggestion(name.text, function_names())));
  }
  expect("(");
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
  expect(")");
  if (function->arity != 0 && arguments.size() != function->arity) {
    fail(name, fmt::format("{} takes {} argument{}, not {}.", quote(name.text), function->arity,
                           function->arity == 1 ? "" : "s", arguments.size()));
  }
  return function->apply(tree_, arguments);
}

}  // namespace chunkrun
