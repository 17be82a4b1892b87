#include "parsing/parser.hpp"

#include <chunkrun/core/error.hpp>
#include <utility>

#include "parsing/expression_parser.hpp"
#include "parsing/stage_builder.hpp"
#include "parsing/table_parser.hpp"
#include "parsing/volume_words.hpp"

namespace chunkrun {
namespace {

// Reads statements, and leaves their expressions to its base.
class Parser : public ExpressionParser {
 public:
  Parser(Program& program, const SourceText& source, const ParseOptions& options)
      : ExpressionParser(program, source, options.varying_cell_sizes),
        program_(program),
        tree_(program.tree),
        options_(options),
        stages_(program, *this) {}

  void parse_statements() {
    program_.stages.emplace_back();
    while (!is_at_end()) {
      if (accept("then")) {
        stages_.then();
      } else if (peek().text == "}") {
        stages_.close_repeat(take());
      } else if (accept_keyword("repeat")) {
        parse_repeat();
      } else {
        if (!is_at_statement_end()) parse_statement();
        end_statement();
      }
    }
    stages_.finish();
    for (const Token& name : record_names_) require_own_name(name);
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

  void parse_added_record() {
    has_all_fields = true;
    const Token& name = peek();
    parse_record();
    require_own_name(name);
    if (!is_at_end()) fail_expecting("an operator or the end of the record");
  }

  NodeId parse_series() {
    const Token& start = peek();
    const std::size_t known_params = program_.params.size();
    const NodeId value = tree_.convert(parse_value(), ValueType::real);
    if (!is_at_end()) fail_expecting("an operator or the end of the expression");
    const char* rule = "a series may use only numbers, params and step";
    require_only(start, value, rule, Op::step);
    if (program_.params.size() > known_params) fail(start, fmt::format("{}.", rule));
    return value;
  }

 private:
  NodeId parse_test() {
    const Token& start = peek();
    const NodeId holds =
        tree_.convert(parse_with_totals(program_.condition->totals), ValueType::flag);
    if (program_.condition->totals.empty() || tree_.varies(holds)) {
      fail(start,
           "a condition compares values of the whole grid, as in max_change(u) < 0.001. Put cells "
           "inside sum, mean, min, max or count.");
    }
    return holds;
  }

  void end_statement() {
    if (peek().text == "then" || peek().text == "}") return;
    if (!is_at_statement_end()) fail_expecting("an operator or the end of the statement");
    take();
  }

  // Older stencils may have fields of these names.
  bool accept_keyword(std::string_view word) { return peek(1).text != "=" && accept(word); }

  void parse_statement() {
    if (accept_keyword("def")) return parse_function();
    if (accept_keyword("record")) return parse_record();
    if (accept_keyword("table")) return parse_table();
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

  void parse_repeat() {
    const Token& start = peek();
    const NodeId count = tree_.convert(parse_value(), ValueType::real);
    require_only(start, count, "the count of a repeat may use only numbers and params");
    while (peek().kind == Token::Kind::statement_end) take();
    const Token& brace = peek();
    expect("{");
    stages_.open_repeat(start, brace, count);
  }

  void parse_record() {
    const Token& name = take_name();
    if (contains(Program::names_of(program_.records), name.text))
      fail(name, fmt::format("there is already a record called {}.", quote(name.text)));
    if (program_.records.size() == limits::records)
      fail(name, fmt::format("a stencil may have at most {} records.", limits::records));
    expect("=");
    const Token& start = peek();
    Program::Record record{std::string(name.text)};
    outside_stages([&] {
      record.value = tree_.convert(parse_with_totals(record.totals, true), ValueType::real);
    });
    if (tree_.varies(record.value)) {
      fail(start,
           "a record is one number for the whole grid. Put cells inside grid_sum, grid_mean, "
           "grid_min, grid_max or grid_count.");
    }
    program_.records.push_back(std::move(record));
    record_names_.push_back(name);
  }

  // An output's name must say which of the two it saves.
  void require_own_name(const Token& record) const {
    if (find_field(record.text))
      fail(record,
           fmt::format("{} is a field, so give the record another name.", quote(record.text)));
  }

  void parse_table() {
    const Token& name = take_name();
    if (is_defined(name.text)) fail(name, fmt::format("{} is already defined.", quote(name.text)));
    require_unused(name);
    if (tree_.tables.size() == limits::tables)
      fail(name, fmt::format("a stencil may have at most {} tables.", limits::tables));
    auto table = std::make_shared<const Stencil::Table>(
        accept("=") ? parse_table_values(*this, tree_, name, program_.is_volume)
                    : Stencil::Table{std::string(name.text)});
    for (const auto& given : options_.tables) {
      if (given->name == name.text) table = given;
    }
    tree_.tables.push_back(std::move(table));
  }

  // Inits come before every stage and records after them all, wherever they are written.
  template <class Parse>
  void outside_stages(Parse parse_part) {
    auto outdated = std::exchange(outdated_lets, {});
    const std::int64_t depth = std::exchange(repeat_depth, 0);
    parse_part();
    repeat_depth = depth;
    outdated_lets = std::move(outdated);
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
    return program_.is_cell_size(name) || value_named(name) || find_table(name);
  }

  void require_unused(const Token& name) const {
    if (!find_field(name.text) && !is_field_in_function(name.text)) return;
    fail(name, fmt::format("{} is used before this definition, which must come first.",
                           quote(name.text)));
  }

  // The name on the left of a `param` or a `let`, and its value. An outdated let may be made anew.
  std::pair<Token, NodeId> parse_definition() {
    const Token& name = take_name();
    if (is_defined(name.text) && !outdated_lets.contains(name.text))
      fail(name, fmt::format("{} is already defined.", quote(name.text)));
    expect("=");
    const NodeId value = parse_expression();
    require_unused(name);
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
    stages_.note_let(name.text);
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
    requirement.condition = tree_.convert(parse_with_totals(requirement.bounds), ValueType::flag);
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
    outside_stages([&] { parse_assignment(program_.inits); });
    const std::size_t field = program_.inits.back().field;
    for (const Assignment& init : program_.inits) {
      if (tree_.find(init.value, [&](const Node& node) {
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
    assignments.push_back({field, tree_.convert(parse_value(), ValueType::real)});
  }

  Program& program_;
  Tree& tree_;
  const ParseOptions& options_;
  StageBuilder stages_;
  std::vector<Token> record_names_;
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
  program.is_volume = options.is_volume || has_three_axes(program.source) ||
                      std::ranges::any_of(options.records, has_three_axes);
  Parser parser(program, program.source, options);
  parser.parse_statements();
  for (const SourceText& record : options.records)
    Parser(program, record, options).parse_added_record();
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
  const ParseOptions options;
  return Parser(program, source, options).parse_series();
}

}  // namespace chunkrun
