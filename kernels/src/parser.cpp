#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>

#include "functions.hpp"
#include "program.hpp"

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

// Kept from use as names, so that giving them a meaning breaks no stencil.
constexpr std::array<std::string_view, 6> reserved_words{"then",     "field",   "until",
                                                         "boundary", "cell_dx", "cell_dy"};
constexpr std::array<std::string_view, 4> keywords{"param", "let", "require", "init"};

// Offsets from `first` to `last`, ends included.
struct OffsetRange {
  std::int64_t first;
  std::int64_t last;

  std::int64_t size() const { return last - first + 1; }
};

// Recursive descent. Names are resolved as they are met: any that is not yet defined is a field.
class Parser {
 public:
  Parser(Program& program, const SourceText& source)
      : program_(program), source_(source), tree_(program.tree), tokens_(tokenise(source)) {}

  void parse_condition() {
    Condition& condition = program_.condition.emplace(Condition{.first_node = tree_.size()});
    for (std::size_t i = 0; i < program_.params.size(); ++i)
      values_[program_.params[i].name] = tree_.param(i);
    const Token& start = peek();
    condition.holds = tree_.convert(parse_expression(), ValueType::flag);
    if (peek().kind != Token::Kind::text_end)
      fail_expecting("an operator or the end of the condition");
    const std::vector<NodeId> outside = tree_.needed_by({&condition.holds, 1});
    const auto is_of_cell = [&](NodeId id) {
      return tree_[id].op == Op::read || tree_[id].op == Op::row || tree_[id].op == Op::col;
    };
    if (condition.totals.empty() || std::any_of(outside.begin(), outside.end(), is_of_cell)) {
      fail(start,
           "a condition compares values of the whole grid, as in max_change(u) < 0.001. Put cells "
           "inside sum, mean, min, max or count.");
    }
  }

  void parse() {
    while (peek().kind != Token::Kind::text_end) {
      if (peek().kind != Token::Kind::statement_end) parse_statement();
      if (peek().kind == Token::Kind::statement_end) {
        take();
      } else if (peek().kind != Token::Kind::text_end) {
        fail_expecting("an operator or the end of the statement");
      }
    }
    if (program_.assignments.empty()) {
      fail(peek(), "nothing is assigned. A stencil needs a statement such as u = u[0,1].");
    }
  }

 private:
  const Token& peek(std::size_t ahead = 0) const {
    return tokens_[std::min(at_ + ahead, tokens_.size() - 1)];
  }
  const Token& take() { return tokens_[std::min(at_++, tokens_.size() - 1)]; }

  bool accept(std::string_view text) {
    if (peek().text != text) return false;
    take();
    return true;
  }

  void expect(std::string_view text) {
    if (!accept(text)) fail_expecting(quote(text));
  }

  [[noreturn]] void fail(const Token& token, std::string_view message) const {
    source_.fail(token.offset, message);
  }

  [[noreturn]] void fail_expecting(std::string_view wanted) const {
    const Token& token = peek();
    const bool at_end =
        token.kind == Token::Kind::statement_end || token.kind == Token::Kind::text_end;
    fail(token, fmt::format("expected {}, but found {}.", wanted,
                            at_end ? "the end of the statement" : quote(token.text)));
  }

  void parse_statement() {
    if (accept("param")) return parse_param();
    if (accept("let")) return parse_let();
    if (accept("require")) return parse_require();
    if (accept("init")) return parse_init();
    if (peek(1).kind == Token::Kind::name && !contains(reserved_words, peek().text)) {
      fail(peek(), fmt::format("{} does not start a statement.{}", quote(peek().text),
                               suggestion(peek().text, {keywords.begin(), keywords.end()})));
    }
    parse_assignment(program_.assignments);
  }

  const Token& take_name() {
    if (peek().kind != Token::Kind::name) fail_expecting("a name");
    const Token& name = take();
    if (contains(reserved_words, name.text)) {
      fail(name,
           fmt::format("{} is reserved, and has no meaning in this version.", quote(name.text)));
    }
    if (contains(keywords, name.text)) {
      fail(name, fmt::format("{} is a keyword, and cannot be a name.", quote(name.text)));
    }
    return name;
  }

  // The name on the left of a `param` or a `let`, and its value.
  std::pair<std::string_view, NodeId> parse_definition() {
    const Token& name = take_name();
    if (value_named(name.text)) fail(name, fmt::format("{} is already defined.", quote(name.text)));
    expect("=");
    const NodeId value = parse_expression();
    if (find_field(name.text)) {
      fail(name, fmt::format("{} is used before this definition, which must come first.",
                             quote(name.text)));
    }
    return {name.text, value};
  }

  void parse_param() {
    const Token& start = peek();
    const auto [name, value] = parse_definition();
    require_constant(start, value, "a param's value");
    if (program_.params.size() == limits::params) {
      fail(start, fmt::format("a stencil may have at most {} params.", limits::params));
    }
    values_[name] = tree_.param(program_.params.size());
    program_.params.push_back({std::string(name), tree_.convert(value, ValueType::real)});
  }

  void parse_let() {
    const auto [name, value] = parse_definition();
    values_[name] = value;
    program_.let_names.emplace_back(name);
  }

  void parse_require() {
    const Token& start = peek();
    const NodeId condition = parse_expression();
    require_constant(start, condition, "a requirement");
    expect(",");
    if (peek().kind != Token::Kind::string) fail_expecting("a message in double quotes");
    const std::string_view quoted = take().text;
    program_.requirements.push_back({tree_.convert(condition, ValueType::flag),
                                     std::string(quoted.substr(1, quoted.size() - 2))});
  }

  void parse_init() {
    const Token& name = peek();
    parse_assignment(program_.inits);
    const std::size_t field = program_.inits.back().field;
    std::vector<NodeId> values;
    for (const Assignment& init : program_.inits) values.push_back(init.value);
    for (const NodeId id : tree_.needed_by(values)) {
      if (tree_[id].op == Op::read && tree_[id].read.field == field) {
        fail(name, fmt::format("an init reads {} before this one has set it.", quote(name.text)));
      }
    }
  }

  void parse_assignment(std::vector<Assignment>& assignments) {
    const Token& name = take_name();
    if (value_named(name.text)) {
      fail(name, fmt::format("{} is not a field, so it cannot be assigned.", quote(name.text)));
    }
    const std::size_t field = field_named(name);
    if (std::any_of(assignments.begin(), assignments.end(),
                    [&](const Assignment& a) { return a.field == field; })) {
      fail(name,
           fmt::format("{} is assigned twice. Use 'let' for a value on the way to the result.",
                       quote(name.text)));
    }
    if (peek().text == "[")
      fail(peek(), "a stencil assigns to its own cell, so no offset can stand here.");
    expect("=");
    assignments.push_back({field, tree_.convert(parse_expression(), ValueType::real)});
  }

  void require_constant(const Token& start, NodeId value, std::string_view what) const {
    for (const NodeId id : tree_.needed_by({&value, 1})) {
      const Node& node = tree_[id];
      if (!node.operands.empty() || node.op == Op::literal || node.op == Op::param) continue;
      std::string message = fmt::format("{} may use only numbers and earlier params", what);
      if (node.op != Op::read) fail(start, message + ".");
      std::vector<std::string> params;
      for (const Program::Param& param : program_.params) params.push_back(param.name);
      const std::string& name = program_.fields[node.read.field].name;
      fail(start,
           fmt::format("{}, and {} is neither.{}", message, quote(name), suggestion(name, params)));
    }
  }

  std::optional<NodeId> value_named(std::string_view name) {
    const auto found = values_.find(name);
    return found == values_.end() ? predefined_value(tree_, name) : found->second;
  }

  std::optional<std::size_t> find_field(std::string_view name) const {
    for (std::size_t i = 0; i < program_.fields.size(); ++i) {
      if (program_.fields[i].name == name) return i;
    }
    return std::nullopt;
  }

  std::size_t field_named(const Token& name) {
    if (const auto field = find_field(name.text)) return *field;
    if (program_.condition) {
      std::vector<std::string> known;
      for (const Program::Field& field : program_.fields) known.push_back(field.name);
      fail(name, fmt::format("unknown field {}. The fields are {}.{}", quote(name.text),
                             quote_all(known), suggestion(name.text, known)));
    }
    if (program_.fields.size() == limits::fields) {
      fail(name, fmt::format("a stencil may have at most {} fields.", limits::fields));
    }
    program_.fields.push_back({std::string(name.text), name.offset});
    return program_.fields.size() - 1;
  }

  // Every recursion passes through here, which keeps both the stack and the tree bounded.
  template <class Parse>
  NodeId nested(Parse parse_part) {
    if (++depth_ > limits::nesting) {
      fail(peek(), fmt::format("expressions may nest at most {} deep.", limits::nesting));
    }
    const NodeId result = parse_part();
    --depth_;
    check_size();
    return result;
  }

  void check_size() const {
    if (tree_.size() > limits::operations) {
      fail(peek(), fmt::format("a stencil may have at most {} operations.", limits::operations));
    }
  }

  NodeId parse_expression() {
    return nested([&] {
      const NodeId condition = parse_binary(1);
      if (!accept("?")) return condition;
      const NodeId if_true = parse_expression();
      expect(":");
      return tree_.apply(Op::select, {condition, if_true, parse_expression()});
    });
  }

  NodeId parse_binary(int least_precedence) {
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

  NodeId parse_unary() {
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

  std::int64_t parse_whole_number() {
    const std::optional<std::int64_t> value = parse_integer(peek().text);
    if (!value)
      fail(peek(), "this integer does not fit in 64 bits. Add a point to make it a real.");
    take();
    return *value;
  }

  NodeId parse_named_value() {
    const Token& name = peek();
    const std::vector<NodeId> cells = parse_cells();
    if (cells.size() > 1) {
      fail(name, "a window must be an argument, by itself, of sum, mean, min or max.");
    }
    return cells.front();
  }

  // `name`, `name[dy,dx]` or the window `name[a..b,c..d]`, row by row.
  std::vector<NodeId> parse_cells() {
    const Token& name = take_name();
    if (const std::optional<NodeId> value = value_named(name.text)) {
      if (peek().text == "[") {
        fail(peek(),
             fmt::format("only fields have neighbours, and {} is not a field.", quote(name.text)));
      }
      return {*value};
    }
    const std::size_t field = field_named(name);
    if (!accept("[")) return {tree_.read({field, 0, 0})};
    const OffsetRange down = parse_offsets();
    expect(",");
    const OffsetRange across = parse_offsets();
    expect("]");
    if (down.size() * across.size() > limits::fold_cells) {
      fail(name, fmt::format("a window may have at most {} cells.", limits::fold_cells));
    }
    std::vector<NodeId> cells;
    for (std::int64_t dy = down.first; dy <= down.last; ++dy) {
      for (std::int64_t dx = across.first; dx <= across.last; ++dx)
        cells.push_back(tree_.read({field, dy, dx}));
    }
    return cells;
  }

  OffsetRange parse_offsets() {
    const Token& start = peek();
    const std::int64_t first = parse_offset();
    const OffsetRange range{first, accept("..") ? parse_offset() : first};
    if (range.size() < 1) fail(start, "this range is empty. Put the lower offset first.");
    return range;
  }

  std::int64_t parse_offset() {
    const bool is_negative = accept("-");
    if (!is_negative) accept("+");
    if (peek().kind != Token::Kind::integer) fail_expecting("a whole number as the offset");
    const Token& token = peek();
    const std::int64_t distance = parse_whole_number();
    if (distance > limits::reach)
      fail(token, fmt::format("an offset may be at most {}.", limits::reach));
    return is_negative ? -distance : distance;
  }

  bool is_at_window() const {
    if (peek().kind != Token::Kind::name || peek(1).text != "[") return false;
    std::size_t ahead = 2;
    while (peek(ahead).text != "]" && peek(ahead).text != "[" &&
           peek(ahead).kind != Token::Kind::text_end)
      ++ahead;
    return peek(ahead + 1).text == "," || peek(ahead + 1).text == ")";
  }

  // In a condition, min and max of one argument are totals, and of several are the usual functions.
  bool is_at_total() const {
    if (!program_.condition || !contains(total_names, peek().text)) return false;
    int depth = 0;
    for (std::size_t ahead = 1; peek(ahead).kind != Token::Kind::text_end; ++ahead) {
      const std::string_view text = peek(ahead).text;
      depth += (text == "(" || text == "[" ? 1 : 0) - (text == ")" || text == "]" ? 1 : 0);
      if (depth == 0 || (depth == 1 && text == ",")) return depth == 0;
    }
    return true;
  }

  NodeId parse_total() {
    const Token& name = take();
    const auto kind = static_cast<TotalKind>(
        std::find(total_names.begin(), total_names.end(), name.text) - total_names.begin());
    std::vector<Condition::Total>& totals = program_.condition->totals;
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
    return tree_.param(program_.params.size() + index);
  }

  NodeId parse_call() {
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

  Program& program_;
  const SourceText& source_;
  Tree& tree_;
  std::vector<Token> tokens_;
  std::size_t at_ = 0;
  int depth_ = 0;
  std::map<std::string_view, NodeId> values_;
};

}  // namespace

Program parse_program(SourceText source) {
  if (source.text.size() > limits::text_bytes) {
    throw UsageError(
        fmt::format("{} is longer than the limit of {} bytes.", source.origin, limits::text_bytes));
  }
  Program program{.source = std::move(source)};
  Parser(program, program.source).parse();
  return program;
}

Program parse_condition(Program program, const SourceText& source) {
  Parser(program, source).parse_condition();
  return program;
}

}  // namespace chunkrun
