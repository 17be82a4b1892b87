#include <fmt/core.h>

#include <algorithm>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/planner.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/kernels/stencil.hpp>

#include "evaluate.hpp"
#include "functions.hpp"
#include "program.hpp"
#include "stencil_operator.hpp"

namespace chunkrun {
namespace {

template <class Named>
std::vector<std::string> names_of(const std::vector<Named>& items) {
  std::vector<std::string> names;
  names.reserve(items.size());
  for (const Named& item : items) names.push_back(item.name);
  return names;
}

}  // namespace

Stencil::Stencil(std::string text, std::string origin)
    : program_(std::make_shared<Program>(parse_program({std::move(origin), std::move(text)}))) {}

const std::string& Stencil::origin() const {
  return program_->source.origin;
}

std::vector<Stencil::Field> Stencil::fields() const {
  std::vector<Field> fields;
  for (const Program::Field& field : program_->fields) fields.push_back({field.name});
  for (const Assignment& init : program_->inits) fields[init.field].has_init = true;
  for (const Assignment& assignment : program_->assignments)
    fields[assignment.field].assigned = true;
  const NodeId end = program_->condition ? program_->condition->first_node : program_->tree.size();
  for (NodeId id = 0; id < end; ++id) {
    if (program_->tree[id].op == Op::read) fields[program_->tree[id].read.field].read = true;
  }
  return fields;
}

void Stencil::set(std::string_view param, double value) {
  const std::vector<std::string> names = names_of(program_->params);
  const auto found = std::find(names.begin(), names.end(), param);
  if (found == names.end()) {
    throw UsageError(fmt::format("{} has no param {}. It has {}.{}", origin(), quote(param),
                                 names.empty() ? "none" : quote_all(names),
                                 suggestion(param, names)));
  }
  settings_[static_cast<std::size_t>(found - names.begin())] = value;
}

void Stencil::stop_when(const std::string& condition, std::int64_t check_every) {
  if (check_every < 1 || check_every > max_steps) {
    throw UsageError(fmt::format("the steps between stop tests must be from 1 to {}, not {}.",
                                 max_steps, check_every));
  }
  Program program = parse_condition(parse_program(program_->source), {"the condition", condition});
  program.condition->interval = check_every;
  program_ = std::make_shared<Program>(std::move(program));
}

std::vector<double> Stencil::param_values() const {
  std::vector<double> values;
  for (const Program::Param& param : program_->params) {
    Evaluator<double> evaluator(program_->tree, {&param.default_value, 1}, values);
    evaluator.evaluate();
    const auto setting = settings_.find(values.size());
    values.push_back(setting == settings_.end() ? evaluator.real(param.default_value)
                                                : setting->second);
  }
  return values;
}

void Stencil::check(const std::vector<std::string>& inputs) const {
  check_fields(inputs);
  check_requirements();
}

void Stencil::check_fields(const std::vector<std::string>& inputs) const {
  const std::vector<Field> all = fields();
  const auto is_known = [&](const Field& field) {
    return field.assigned || field.has_init || contains(inputs, field.name);
  };
  if (const auto unknown = std::find_if_not(all.begin(), all.end(), is_known);
      unknown != all.end()) {
    std::vector<std::string> known = inputs;
    for (const Field& field : all) {
      if (is_known(field)) known.push_back(field.name);
    }
    for (const auto& more : {names_of(program_->params), program_->let_names, predefined_names()}) {
      known.insert(known.end(), more.begin(), more.end());
    }
    program_->source.fail(
        program_->fields[static_cast<std::size_t>(unknown - all.begin())].first_mention,
        fmt::format(
            "unknown field '{0}': it is read, but nothing gives it a value. Add an input as "
            "{0}=FILE, or define it.{1}",
            unknown->name, suggestion(unknown->name, known)));
  }
  const std::vector<std::string> names = names_of(all);
  for (const std::string& input : inputs) {
    if (contains(names, input)) continue;
    throw UsageError(fmt::format("unknown field {} among the inputs. The fields of {} are {}.{}",
                                 quote(input), origin(), quote_all(names),
                                 suggestion(input, names)));
  }
}

void Stencil::check_requirements() const {
  const std::vector<double> values = param_values();
  std::vector<NodeId> conditions;
  for (const Program::Requirement& requirement : program_->requirements)
    conditions.push_back(requirement.condition);
  Evaluator<double> evaluator(program_->tree, conditions, values);
  evaluator.evaluate();
  for (const Program::Requirement& requirement : program_->requirements) {
    if (evaluator.flag(requirement.condition)) continue;
    std::string settings;
    for (const NodeId id : program_->tree.needed_by({&requirement.condition, 1})) {
      if (program_->tree[id].op != Op::param) continue;
      const auto index = static_cast<std::size_t>(program_->tree[id].value);
      settings += fmt::format("{} {} = {}", settings.empty() ? "" : ",",
                              program_->params[index].name, values[index]);
    }
    throw UsageError(fmt::format("{} refuses{}: {}", origin(),
                                 settings.empty() ? " to run" : settings,
                                 printable(requirement.message)));
  }
}

std::vector<BoundOperator> Stencil::init_operators(const std::vector<std::string>& inputs,
                                                   const StencilOptions& options) const {
  // A start has no earlier value for a fixed edge to keep.
  StencilOptions init_options{.boundary = options.boundary, .type = options.type};
  Boundary& boundary = init_options.boundary;
  for (Edge* edge : {&boundary.top, &boundary.bottom, &boundary.left, &boundary.right}) {
    if (edge->mode == EdgeMode::fixed) edge->mode = EdgeMode::nearest;
  }
  std::vector<BoundOperator> operators;
  for (const Assignment& init : program_->inits) {
    if (contains(inputs, program_->fields[init.field].name)) continue;
    operators.push_back(make_operator(Rule(program_, {init}, param_values(), init_options, false)));
  }
  return operators;
}

BoundOperator Stencil::step_operator(const StencilOptions& options) const {
  check_requirements();
  return make_operator(Rule(program_, program_->assignments, param_values(), options, true));
}

}  // namespace chunkrun
