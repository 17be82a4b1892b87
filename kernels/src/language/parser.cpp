#include <chunkrun/core/error.hpp>
#include <utility>

#include "language/expression_parser.hpp"

namespace chunkrun {
namespace {

template <class Test>
std::optional<Node> find_node(const Tree& tree, NodeId root, Test test) {
  for (const NodeId id : tree.needed_by({&root, 1})) {
    if (test(tree[id])) return tree[id];
  }
  return std::nullopt;
}

// Reads statements, and leaves their expressions to its base.
class Parser : public ExpressionParser {
 public:
  Parser(Program& program, const SourceText& source, const ParseOptions& options)
      : ExpressionParser(program, source, options.varying_cell_sizes),
        program_(program),
        tree_(program.tree) {}

  void parse_statements() {
    program_.stages.emplace_back();
    while (!is_at_end()) {
      if (accept("then")) {
        start_stage();
      } else {
        if (!is_at_statement_end()) parse_statement();
        end_statement();
      }
    }
    require_assignment();
    for (const auto& [name, field] : declared_) {
      if (!is_used(field))
        fail(name, fmt::format("{} is declared, but never used.", quote(name.text)));
    }
    for (const auto& [name, start] : boundary_fields_) {
      if (!find_field(name)) fail(start, fmt::format("{} is not a field.", quote(name)));
    }
    round_stores(program_.inits);
    for (Stage& stage : program_.stages) round_stores(stage);
  }

  // It is read last, when every field and param is known.
  void parse_own_condition() {
    if (untils_.empty()) return;
    move_to(untils_.front());
    parse_condition();
    end_statement();
    if (untils_.size() == 1) return;
    move_to(untils_.back());
    const NodeId holds = parse_test();
    if (!accept(","))
      fail(peek(),
           "a second 'until' needs a comma and a warning. Join plain conditions with && or ||.");
    program_.condition->fallback = {holds, take_string("a warning in double quotes")};
    end_statement();
  }

  void parse_condition() {
    has_all_fields = true;
    outdated_lets.clear();
    Condition& condition = program_.condition.emplace();
    condition.holds = parse_test();
    condition.comparisons = comparisons;
  }

  NodeId parse_series() {
    const Token& start = peek();
    const std::size_t known_params = program_.params.size();
    const NodeId value = tree_.convert(parse_expression(), ValueType::real);
    if (!is_at_end()) fail_expecting("an operator or the end of the expression");
    const char* rule = "a series may use only numbers, params and step";
    require_only(start, value, rule, Op::step);
    if (program_.params.size() > known_params) fail(start, fmt::format("{}.", rule));
    return value;
  }

 private:
  NodeId parse_test() {
    const Token& start = peek();
    const NodeId holds = parse_with_totals(program_.condition->totals);
    if (program_.condition->totals.empty() || find_node(tree_, holds, is_of_cell)) {
      fail(start,
           "a condition compares values of the whole grid, as in max_change(u) < 0.001. Put cells "
           "inside sum, mean, min, max or count.");
    }
    return holds;
  }

  void end_statement() {
    if (peek().text == "then") return;
    if (!is_at_statement_end()) fail_expecting("an operator or the end of the statement");
    take();
  }

  void parse_statement() {
    if (accept("param")) return parse_param();
    if (accept("let")) return parse_let();
    if (accept("require")) return parse_require();
    if (accept("init")) return parse_init();
    if (accept("field")) return parse_field();
    if (accept("until")) return skip_until();
    if (accept("boundary")) return parse_boundary();
    if (peek(1).kind != Token::Kind::name) return parse_assignment(program_.stages.back());
    if (accept("units")) return parse_units();
    fail(peek(), fmt::format("{} does not start a statement.{}", quote(peek().text),
                             suggestion(peek().text, {keywords.begin(), keywords.end()})));
  }

  void require_assignment() const {
    if (!program_.stages.back().empty()) return;
    fail(peek(), program_.stages.size() == 1
                     ? "nothing is assigned. A stencil needs a statement such as u = u[0,1]."
                     : "nothing is assigned in the stage that ends here.");
  }

  // A let that outlived its fields could mean its old value or a new one, so it is refused.
  void start_stage() {
    require_assignment();
    if (program_.stages.size() == limits::stages)
      fail(peek(), fmt::format("a stencil may have at most {} stages.", limits::stages));
    std::vector<std::optional<std::size_t>> changed_field(tree_.size());
    for (NodeId id = 0; id < tree_.size(); ++id) {
      const Node& node = tree_[id];
      if (node.op == Op::read && assigns(program_.stages.back(), node.read.field))
        changed_field[id] = node.read.field;
      for (const NodeId operand : node.operands) {
        if (changed_field[operand]) changed_field[id] = changed_field[operand];
      }
    }
    for (const auto& [name, value] : program_.values) {
      if (changed_field[value])
        outdated_lets.emplace(name, program_.fields[*changed_field[value]].name);
    }
    program_.stages.emplace_back();
  }

  static bool assigns(const std::vector<Assignment>& assignments, std::size_t field) {
    return std::any_of(assignments.begin(), assignments.end(),
                       [&](const Assignment& assignment) { return assignment.field == field; });
  }

  bool is_used(std::size_t field) const {
    return program_.fields[field].is_read || assigns(program_.inits, field) ||
           std::any_of(program_.stages.begin(), program_.stages.end(),
                       [&](const Stage& stage) { return assigns(stage, field); });
  }

  void round_stores(std::vector<Assignment>& assignments) {
    for (auto& [field, value] : assignments) {
      if (const auto type = program_.fields[field].stored) value = tree_.store(value, *type);
    }
  }

  bool is_defined(std::string_view name) {
    return contains(cell_size_names, name) || value_named(name);
  }

  // The name on the left of a `param` or a `let`, and its value. An outdated let may be made anew.
  std::pair<Token, NodeId> parse_definition() {
    const Token& name = take_name();
    if (is_defined(name.text) && !outdated_lets.contains(name.text))
      fail(name, fmt::format("{} is already defined.", quote(name.text)));
    expect("=");
    const NodeId value = parse_expression();
    if (find_field(name.text)) {
      fail(name, fmt::format("{} is used before this definition, which must come first.",
                             quote(name.text)));
    }
    outdated_lets.erase(std::string(name.text));
    program_.values.erase(std::string(name.text));
    return {name, value};
  }

  void parse_param() {
    const auto [name, value] = parse_definition();
    require_only(name, value, "a param's value may use only numbers and earlier params");
    const std::string_view statement =
        std::string_view(program_.source.text).substr(name.offset, peek().offset - name.offset);
    const std::string_view comment =
        statement.substr(std::min(statement.find('#'), statement.size() - 1) + 1);
    add_param(name, value, std::string(trimmed(comment.substr(0, comment.find_first_of("\r\n")))));
  }

  void parse_let() {
    const auto [name, value] = parse_definition();
    program_.values.emplace(name.text, value);
  }

  std::string take_string(std::string_view what) {
    if (peek().kind != Token::Kind::string) fail_expecting(what);
    const std::string_view quoted = take().text;
    return std::string(quoted.substr(1, quoted.size() - 2));
  }

  void parse_require() {
    const Token& start = peek();
    if (program_.requirements.size() == limits::requirements)
      fail(start, fmt::format("a stencil may have at most {} requirements.", limits::requirements));
    Program::Requirement requirement{};
    requirement.condition = parse_with_totals(requirement.bounds);
    const char* rule =
        "a requirement may use only numbers and earlier params, and a field's min or max";
    require_only(start, requirement.condition, rule);
    for (const auto& [kind, value] : requirement.bounds) {
      if ((kind != TotalKind::min && kind != TotalKind::max) || tree_[value].op != Op::read)
        fail(start, fmt::format("{}.", rule));
    }
    expect(",");
    requirement.message = take_string("a message in double quotes");
    program_.requirements.push_back(std::move(requirement));
  }

  void parse_init() {
    const Token& name = peek();
    // An init comes before every stage, wherever it is written.
    auto outdated = std::exchange(outdated_lets, {});
    parse_assignment(program_.inits);
    outdated_lets = std::move(outdated);
    const std::size_t field = program_.inits.back().field;
    for (const Assignment& init : program_.inits) {
      if (find_node(tree_, init.value, [&](const Node& node) {
            return node.op == Op::read && node.read.field == field;
          }))
        fail(name, fmt::format("an init reads {} before this one has set it.", quote(name.text)));
    }
  }

  std::size_t take_field() {
    const Token& name = take_name();
    if (is_defined(name.text))
      fail(name, fmt::format("{} is not a field, so it cannot be assigned or declared.",
                             quote(name.text)));
    return field_named(name);
  }

  std::size_t take_declared_field() {
    const Token& name = peek();
    return declared_.emplace_back(name, take_field()).second;
  }

  void parse_field() {
    const Token& name = peek();
    const std::size_t field = take_declared_field();
    if (program_.fields[field].stored)
      fail(name, fmt::format("{} already has a type.", quote(name.text)));
    expect(":");
    if (peek().kind != Token::Kind::name) fail_expecting("a type such as uint8");
    const Token& type = take();
    try {
      program_.fields[field].stored = parse_element_type(type.text);
    } catch (const UsageError& error) {
      fail(type, error.what());
    }
  }

  void parse_units() {
    const std::size_t field = take_declared_field();
    expect("=");
    if (peek().kind == Token::Kind::name) {
      const std::size_t other = take_declared_field();
      program_.fields[field].units_like = other;
    } else {
      program_.fields[field].units = take_string("units in double quotes, or a field");
    }
  }

  // The text from here to the end of the statement.
  std::string_view take_rest(std::string_view what) {
    if (is_at_statement_end()) fail_expecting(what);
    const char* start = peek().text.data();
    std::string_view last;
    while (!is_at_statement_end()) last = take().text;
    return {start, last.data() + last.size()};
  }

  void skip_until() {
    if (untils_.size() == 2)
      fail(peek(), "a stencil has one 'until', and perhaps a second with a warning.");
    untils_.push_back(position());
    take_rest("a condition");
  }

  void parse_boundary() {
    const Token& start = peek();
    const std::string_view spec = take_rest("a boundary mode");
    try {
      program_.boundaries.add(spec);
    } catch (const UsageError& error) {
      fail(start, error.what());
    }
    if (program_.boundaries.by_field.size() > limits::fields)
      fail(start, fmt::format("a stencil may have at most {} fields.", limits::fields));
    for (const auto& entry : program_.boundaries.by_field)
      boundary_fields_.emplace(entry.first, start);
  }

  void parse_assignment(std::vector<Assignment>& assignments) {
    const Token& name = peek();
    const std::size_t field = take_field();
    if (assigns(assignments, field)) {
      fail(name,
           fmt::format("{} is assigned twice. Use 'let' for a value on the way to the result, "
                       "or 'then' to start a stage.",
                       quote(name.text)));
    }
    if (peek().text == "[")
      fail(peek(), "a stencil assigns to its own cell, so no offset can stand here.");
    if (peek().kind == Token::Kind::symbol && peek(1).text == "=" && peek().text != "=")
      fail(peek(),
           fmt::format("there is no '{1}='. Write {0} = {0} {1} x.", name.text, peek().text));
    expect("=");
    assignments.push_back({field, tree_.convert(parse_expression(), ValueType::real)});
  }

  // Refuses any leaf but numbers, the stencil's own params and `allowed`.
  void require_only(const Token& start, NodeId value, std::string_view rule,
                    Op allowed = Op::literal) const {
    const std::vector<std::string> params = Program::names_of(program_.params);
    const std::optional<Node> stray = find_node(tree_, value, [&](const Node& node) {
      const auto index = static_cast<std::size_t>(node.value);
      if (node.op == Op::param)
        return index < params.size() && contains(cell_size_names, params[index]);
      return node.operands.empty() && node.op != Op::literal && node.op != allowed;
    });
    if (!stray) return;
    if (stray->op != Op::read) fail(start, fmt::format("{}.", rule));
    const std::string& name = program_.fields[stray->read.field].name;
    fail(start,
         fmt::format("{}, and {} is not one.{}", rule, quote(name), suggestion(name, params)));
  }

  Program& program_;
  Tree& tree_;
  std::vector<std::size_t> untils_;
  std::vector<std::pair<Token, std::size_t>> declared_;
  std::map<std::string, Token> boundary_fields_;
};

}  // namespace

Program parse_program(SourceText source, const ParseOptions& options) {
  if (source.text.size() > limits::text_bytes) {
    throw UsageError(
        fmt::format("{} is longer than the limit of {} bytes.", source.origin, limits::text_bytes));
  }
  Program program{.source = std::move(source)};
  Parser parser(program, program.source, options);
  parser.parse_statements();
  if (options.condition) {
    Parser condition(program, *options.condition, options);
    condition.parse_condition();
    if (!condition.is_at_end()) condition.fail_expecting("an operator or the end of the condition");
  } else {
    parser.parse_own_condition();
  }
  return program;
}

NodeId parse_series(Program& program, const SourceText& source) {
  return Parser(program, source, {}).parse_series();
}

}  // namespace chunkrun
