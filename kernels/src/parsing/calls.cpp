// What a name before a round bracket can be: a `def`, a function, a fold, a total or a fact.
#include <chunkrun/core/error.hpp>
#include <numbers>
#include <utility>

#include "language/functions.hpp"
#include "parsing/expression_parser.hpp"

namespace chunkrun {
namespace {

constexpr std::string_view grid_prefix = "grid_";

std::optional<TotalKind> total_named(std::string_view name) {
  const auto* found = std::ranges::find(total_names, name);
  if (found == total_names.end()) return std::nullopt;
  return static_cast<TotalKind>(found - total_names.begin());
}

std::vector<std::string> callable_names(const Program& program) {
  std::vector<std::string> names = Program::names_of(program.functions);
  for (std::string& name : function_names()) names.push_back(std::move(name));
  for (const std::string_view fold : fold_names) names.emplace_back(fold);
  for (const std::string_view fold : fold_names) names.push_back(fmt::format("nan{}", fold));
  for (const std::string_view total : std::span(total_names).first(5))
    names.push_back(fmt::format("{}{}", grid_prefix, total));
  names.insert(names.end(),
               {"gaussian", "nangaussian", "correlate", "random", "normal", "coord_x", "coord_y"});
  return names;
}

}  // namespace

NodeId ExpressionParser::parse_call() {
  if (const std::optional<std::size_t> own = find_own_function(peek().text)) {
    const Token& name = take();
    return write_out(name,
                     {*own, parse_arguments(name, program_.functions[*own].parameters.size())});
  }
  if (is_at_total()) return parse_total();
  const Token& name = take();
  if (contains(std::array{"axes_swapped", "metres_in", "epsilon", "coord_x", "coord_y"}, name.text))
    return parse_fact(name);
  if (const std::optional<WindowForm> fold = fold_named(name.text))
    return fold->fold == Fold::percentile ? parse_percentile(*fold) : parse_fold(name, *fold);
  if (name.text == "gaussian" || name.text == "nangaussian")
    return parse_gaussian(name.text != "gaussian");
  if (name.text == "correlate") return parse_correlate();
  if (name.text == "random" || name.text == "normal") return parse_random(name);
  if (name.text.starts_with(grid_prefix)) {
    const std::optional<TotalKind> kind = total_named(name.text.substr(grid_prefix.size()));
    if (kind && *kind < TotalKind::changed) return parse_grid_total(name, *kind);
  }
  if (const Function* function = find_function(name.text))
    return function->apply(tree_, parse_arguments(name, function->arity));
  if (!calls_.empty() && program_.functions[calls_.back().function].name == name.text)
    fail(name, "a function cannot call itself. For a loop, write a repeat.");
  std::string hint = hint_for_call(name.text);
  if (find_field(name.text)) hint = fmt::format(" A neighbour is written {}[-1,0].", name.text);
  if (name.text == "box" || name.text == "disk")
    hint = fmt::format(" A window is written as in mean(u[{}(3)]).", name.text);
  fail(name, fmt::format("{} is not a function.{}", quote(name.text),
                         hint.empty() ? suggestion(name.text, callable_names(program_)) : hint));
}

std::vector<NodeId> ExpressionParser::parse_arguments(const Token& name,
                                                      std::optional<std::size_t> count) {
  expect("(");
  std::vector<NodeId> arguments;
  while (arguments.empty() ? count != 0 || peek().text != ")" : accept(",")) {
    arguments.push_back(parse_expression());
    if (arguments.size() > limits::operations) fail(name, "this call has too many arguments.");
  }
  expect(")");
  if (arguments.size() != count.value_or(arguments.size())) {
    fail(name, fmt::format("{} takes {} argument{}, not {}.", quote(name.text), *count,
                           count == 1 ? "" : "s", arguments.size()));
  }
  return arguments;
}

// The body is tried here, so that its faults show even if it is never called. That leaves no trace.
void ExpressionParser::parse_function() {
  const Token& name = take_name();
  if (find_own_function(name.text))
    fail(name, fmt::format("{} is already defined.", quote(name.text)));
  if (program_.functions.size() == limits::functions)
    fail(name, fmt::format("a stencil may have at most {} functions.", limits::functions));
  std::vector<std::string> parameters;
  expect("(");
  while (parameters.empty() ? peek().text != ")" : accept(",")) {
    const Token& parameter = take_name();
    if (contains(parameters, parameter.text))
      fail(parameter, fmt::format("{} is already an argument.", quote(parameter.text)));
    if (parameters.size() == limits::params)
      fail(parameter, fmt::format("a function may have at most {} arguments.", limits::params));
    parameters.emplace_back(parameter.text);
  }
  expect(")");
  expect("=");
  const auto traces =
      std::tie(tree_, program_.fields, program_.params, program_.values, program_.plain_coordinates,
               program_.draws, program_.warnings, fold_cells_, checked_nodes_, window_mentions_);
  auto before = std::apply([](const auto&... parts) { return std::tuple(parts...); }, traces);
  calls_.push_back({program_.functions.size(), std::vector(parameters.size(), tree_.integer(1))});
  program_.functions.push_back({std::string(name.text), std::move(parameters), position()});
  is_trying_ = true;
  parse_expression();
  is_trying_ = false;
  calls_.pop_back();
  for (const Program::Field& field : program_.fields) function_fields_.insert(field.name);
  std::apply([&](auto&... parts) { std::tie(parts...) = std::move(before); }, traces);
}

// A function sees only those above it.
std::optional<std::size_t> ExpressionParser::find_own_function(std::string_view name) const {
  const std::size_t visible = calls_.empty() ? program_.functions.size() : calls_.back().function;
  for (std::size_t i = 0; i < visible; ++i) {
    if (program_.functions[i].name == name) return i;
  }
  return std::nullopt;
}

NodeId ExpressionParser::write_out(const Token& name, const Call& call) {
  const std::pair key(call, totals_ != nullptr);
  if (const auto known = results_.find(key); known != results_.end()) return known->second;
  if (written_out_tokens_ > limits::written_out_tokens) {
    fail(name, fmt::format("the calls of a stencil's functions may stand for at most {} words.",
                           limits::written_out_tokens));
  }
  if (!functions_text_) functions_text_.emplace(program_.source);
  TokenCursor& cursor = *this;
  const TokenCursor caller = std::exchange(cursor, *functions_text_);
  const std::size_t body = program_.functions[call.function].body;
  const std::int64_t draws = program_.draws;
  const bool is_outermost = calls_.size() == (is_trying_ ? 1U : 0U);
  move_to(body);
  calls_.push_back(call);
  NodeId result = 0;
  try {
    result = parse_expression();
  } catch (const UsageError& error) {
    if (!is_outermost) throw;
    throw UsageError(
        fmt::format("{}\n{}", error.what(), caller.remark(name, "that is in this call.")));
  }
  calls_.pop_back();
  written_out_tokens_ += position() - body;
  cursor = caller;
  if (program_.draws == draws) results_.emplace(key, result);
  return result;
}

void ExpressionParser::check_fold(const Token& name, NodeId only_argument) {
  if (!tree_.varies(only_argument)) return;
  warn(name,
       fmt::format("{0} of one value works on this cell alone, and not on the whole grid. For "
                   "a neighbourhood, give a window, as in {0}(u[-1..1,-1..1]). For the whole "
                   "grid, there are grid_sum, grid_mean, grid_min and grid_max.",
                   name.text));
}

NodeId ExpressionParser::fold_of_window(NodeId cells, WindowForm form, std::optional<NodeId> rank) {
  Node window = tree_[cells];
  form.shape = WindowForm::of(window).shape;
  window.op = Op::window;
  window.value = form.packed();
  window.operands.front() = tree_.convert(window.operands.front(), ValueType::real);
  if (rank) window.operands.push_back(*rank);
  return tree_.intern(window);
}

NodeId ExpressionParser::parse_fold(const Token& name, WindowForm form) {
  const std::size_t start = position();
  const std::vector<NodeId> arguments = parse_arguments(name, std::nullopt);
  const bool is_alone = arguments.size() == 1;
  if (is_alone && tree_[arguments.front()].op != Op::cells &&
      text_since(start).find("..") == std::string_view::npos)
    check_fold(name, arguments.front());
  // Among other arguments, a range's cells have to take their places in the one order.
  const std::int64_t most_cells = !is_alone                  ? limits::fold_cells
                                  : form.fold > Fold::median ? most_in_written_out_fold(form.fold)
                                                             : most_written_out_cells;
  std::vector<NodeId> values;
  for (const NodeId argument : arguments) {
    if (tree_[argument].op != Op::cells) {
      values.push_back(argument);
    } else if (const auto cells = cells_of_range(name, argument, most_cells)) {
      values.insert(values.end(), cells->begin(), cells->end());
    } else if (is_alone) {
      return fold_of_window(argument, form);
    } else if (form.fold == Fold::sum || form.fold == Fold::min || form.fold == Fold::max) {
      values.push_back(fold_of_window(argument, form));
    } else {
      fail(name, fmt::format("a box, a disk or a range of more than {} cells must be the only "
                             "argument of {}.",
                             limits::fold_cells, name.text));
    }
    if (values.size() > limits::operations) fail(name, "this call has too many arguments.");
  }
  if (form.fold == Fold::mode && std::ssize(values) > most_written_out_cells) {
    fail(name, fmt::format("{} takes one window, or at most {} values.", name.text,
                           most_written_out_cells));
  }
  return fold_values(tree_, form.fold, form.skips_nans, values);
}

NodeId ExpressionParser::parse_percentile(WindowForm form) {
  expect("(");
  const Token& start = peek();
  const NodeId cells = parse_expression();
  if (tree_[cells].op != Op::cells && !is_trying_)
    fail(start, "a percentile takes a window and a rank, as in percentile(u[box(2)], 90).");
  expect(",");
  const NodeId rank = parse_measure("a percentile's rank");
  expect(")");
  return tree_[cells].op == Op::cells ? fold_of_window(cells, form, rank) : cells;
}

NodeId ExpressionParser::parse_gaussian(bool skips_nans) {
  expect("(");
  const NodeId value = tree_.convert(parse_value(), ValueType::real);
  expect(",");
  const std::vector<NodeId> sigmas =
      parse_for_each_axis("a Gaussian's sigma", "a Gaussian has one sigma");
  expect(")");
  const auto blurred = [&](NodeId cells) {
    std::vector<NodeId> operands = sigmas;
    operands.insert(operands.begin(), tree_.convert(cells, ValueType::real));
    return tree_.intern({.op = Op::window,
                         .operands = std::move(operands),
                         .value = WindowForm{WindowShape::gaussian, Fold::weighted}.packed()});
  };
  if (!skips_nans) return blurred(value);
  const NodeId is_there = tree_.apply(Op::equal, {value, value});
  const NodeId sum = blurred(tree_.apply(Op::select, {is_there, value, tree_.real(0)}));
  return tree_.apply(Op::divide, {sum, blurred(is_there)});
}

NodeId ExpressionParser::parse_correlate() {
  expect("(");
  const NodeId value = tree_.convert(parse_value(), ValueType::real);
  expect(",");
  const std::optional<std::size_t> table = find_table(peek().text);
  if (argument_named(peek().text)) fail(peek(), "a table cannot be an argument. Name it here.");
  if (!table) fail_expecting("the name of a table");
  take();
  expect(")");
  return tree_.intern(
      {.op = Op::window,
       .operands = {value},
       .value = WindowForm{WindowShape::table, Fold::weighted, false, *table}.packed()});
}

// What is the same for a whole row is mixed in first, so that a kernel does it once.
NodeId ExpressionParser::parse_random(const Token& name) {
  parse_arguments(name, 0);
  std::vector<NodeId> keys{tree_.integer(program_.draws++), tree_.counter(Counter::slice),
                           tree_.position(Op::step)};
  for (std::int64_t depth = 0; depth < repeat_depth; ++depth)
    keys.push_back(tree_.counter(Counter::turn, depth));
  keys.insert(keys.end(), {tree_.position(Op::row), tree_.position(Op::col)});
  if (program_.is_volume) keys.push_back(tree_.position(Op::along));
  NodeId bits = tree_.apply(Op::mix, {tree_.integer(0), tree_.counter(Counter::seed)});
  for (const NodeId key : keys) bits = tree_.apply(Op::mix, {bits, key});
  const NodeId first = tree_.apply(Op::unit, {bits});
  if (name.text == "random") return first;
  // Box and Muller's method.
  const NodeId second = tree_.apply(Op::unit, {tree_.apply(Op::mix, {bits, tree_.integer(0)})});
  const auto times = [&](double factor, NodeId value) {
    return tree_.apply(Op::multiply, {tree_.real(factor), value});
  };
  const NodeId above_0 = tree_.apply(Op::subtract, {tree_.real(1), first});
  const NodeId length = tree_.apply(Op::sqrt, {times(-2, tree_.apply(Op::log, {above_0}))});
  const NodeId heading = tree_.apply(Op::cos, {times(2 * std::numbers::pi, second)});
  return tree_.apply(Op::multiply, {length, heading});
}

// A fact about the inputs is a param or a field that is named as it is written, which no other name
// can be.
NodeId ExpressionParser::parse_fact(const Token& name) {
  const bool is_of_field = name.text == "metres_in";
  expect("(");
  std::string_view field;
  if (is_of_field) {
    field = peek().text;
    if (value_named(field) || argument_named(field)) fail_expecting("the name of a field");
    field_named(take_name());
  }
  expect(")");
  if (name.text == "epsilon") {
    if (totals_ == nullptr || !(has_all_fields || totals_may_read_neighbours_))
      fail(name, "epsilon() may stand only in a stop test or a record.");
    return tree_.param(Condition::epsilon_param);
  }
  const std::string fact = fmt::format("{}({})", name.text, field);
  if (contains(coordinate_names, fact)) {
    if (contains(varying_cell_sizes_, fact)) return hidden_field({name.kind, fact, name.offset});
    program_.plain_coordinates.insert(fact);
    return tree_.convert(*value_named(name.text == "coord_x" ? "col" : "row"), ValueType::real);
  }
  if (!value_named(fact)) {
    add_param(
        {name.kind, fact, name.offset}, tree_.real(is_of_field ? 1 : 0),
        is_of_field ? "by default from the file's units" : "1 if the file is stored as (x, y)");
  }
  return *value_named(fact);
}

// In a condition, min and max of one argument are totals, and of several are the usual functions.
bool ExpressionParser::is_at_total() const {
  if (totals_ == nullptr || !total_named(peek().text)) return false;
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
  const TotalKind kind = total_named(name.text).value_or(TotalKind::sum);
  expect("(");
  const NodeId value = tree_.convert(parse_expression(), ValueType::real);
  expect(")");
  if (const auto fold = fold_named(name.text); fold && tree_[value].op == Op::cells)
    return fold_of_window(value, *fold);
  if (kind >= TotalKind::changed && tree_[value].op != Op::read)
    fail(name, fmt::format("{} takes the name of a field.", quote(name.text)));
  return total_as_param(name, kind, value);
}

NodeId ExpressionParser::parse_grid_total(const Token& name, TotalKind kind) {
  std::vector<Condition::Total>* const totals = std::exchange(totals_, nullptr);
  const NodeId value = tree_.convert(parse_arguments(name, 1).front(), ValueType::real);
  totals_ = totals;
  return with_totals_as_params(
      name, tree_.intern({.op = Op::total,
                          .operands = {value},
                          .value = TotalForm{kind, program_.stages.size() - 1}.packed()}));
}

NodeId ExpressionParser::with_totals_as_params(const Token& name, NodeId value) {
  if (totals_ == nullptr) return value;
  if (as_params_.contains(value)) return as_params_.at(value);
  for (const NodeId id : tree_.needed_by({&value, 1})) {
    const Node node = tree_.with_operands_from(id, as_params_);
    as_params_[id] = node.op == Op::total
                         ? total_as_param(name, TotalForm::of(node).kind, node.operands.front())
                         : tree_.intern(node);
  }
  return as_params_.at(value);
}

NodeId ExpressionParser::total_as_param(const Token& name, TotalKind kind, NodeId value) {
  for (const NodeId id : tree_.needed_by({&value, 1})) {
    const Node& node = tree_[id];
    if (node.op == Op::total ||
        (node.op == Op::param && static_cast<std::size_t>(node.value) >= limits::params))
      fail(name, "one total cannot be inside another here, and nor can epsilon().");
    const bool may_read_neighbours = totals_may_read_neighbours_ && kind < TotalKind::changed;
    if ((looks_elsewhere(node) || node.read.is_moved()) && !may_read_neighbours)
      fail(name, "a total takes an expression of one cell here, with no neighbours.");
  }
  require_single(value);
  std::vector<Condition::Total>& totals = *totals_;
  std::size_t index = 0;
  while (index < totals.size() && (totals[index].kind != kind || totals[index].value != value))
    ++index;
  if (index == limits::totals)
    fail(name, fmt::format("a condition or a record may have at most {} totals.", limits::totals));
  if (index == totals.size()) totals.push_back({kind, value});
  return tree_.param(limits::params + index);
}

}  // namespace chunkrun
