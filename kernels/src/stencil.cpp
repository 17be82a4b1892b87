#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/kernels/stencil.hpp>
#include <chunkrun/kernels/stencil_setup.hpp>
#include <cmath>
#include <list>
#include <mutex>

#include "language/evaluate.hpp"
#include "language/functions.hpp"
#include "language/program.hpp"
#include "lowering/make_rule.hpp"
#include "operator/stencil_operator.hpp"
#include "parsing/parser.hpp"

namespace chunkrun {

struct Stencil::LastOperator {
  /// The rule that has this key, which `lower` makes unless it is among the latest few.
  template <class Lower>
  std::shared_ptr<const Rule> rule_for(std::string key, Lower lower) {
    const std::lock_guard lock(mutex);
    const auto known = std::ranges::find(rules, key, &Rule::key);
    if (known != rules.end()) {
      rules.splice(rules.begin(), rules, known);
    } else {
      Rule rule = lower();
      rule.key = std::move(key);
      rules.push_front(std::make_shared<const Rule>(std::move(rule)));
      // A job needs its step and its inits, perhaps both for single slices and for a stack.
      if (rules.size() > 4 * (rules.front()->program->inits.size() + 1)) rules.pop_back();
    }
    return rules.front();
  }

  std::mutex mutex;
  std::list<std::shared_ptr<const Rule>> rules;
};

Stencil::Stencil(std::string text, std::string origin)
    : program_(std::make_shared<Program>(parse_program({std::move(origin), std::move(text)}))),
      last_operator_(std::make_shared<LastOperator>()) {}

void Stencil::parse_again(bool as_volume) {
  ParseOptions options{.varying_cell_sizes = varying_cell_sizes_,
                       .tables = given_tables_,
                       .is_volume = as_volume || is_volume()};
  for (const std::string& record : added_records_)
    options.records.push_back({"the record", record});
  if (condition_) options.condition = {"the condition", *condition_};
  program_ = std::make_shared<Program>(parse_program(program_->source, options));
}

const std::string& Stencil::origin() const {
  return program_->source.origin;
}

const std::string& Stencil::text() const {
  return program_->source.text;
}

const std::vector<std::string>& Stencil::warnings() const {
  return program_->warnings;
}

Stencil Syntax::with_text(Stencil stencil, std::string text) {
  stencil.program_ = Stencil(std::move(text), stencil.origin()).program_;
  stencil.parse_again();
  return stencil;
}

bool Stencil::is_volume() const {
  return program_->is_volume;
}

void Stencil::make_volume() {
  if (!is_volume()) parse_again(true);
}

std::string Stencil::help() const {
  std::string_view line = trimmed(std::string_view(text()).substr(0, text().find_first_of("\r\n")));
  if (line.starts_with(byte_order_mark)) line.remove_prefix(byte_order_mark.size());
  return std::string(line.starts_with('#') ? trimmed(line.substr(1)) : "");
}

std::vector<Stencil::Field> Stencil::fields() const {
  std::vector<Field> fields;
  for (const Program::Field& field : program_->fields) {
    fields.push_back(
        {.name = field.name, .read = field.is_read, .stored = field.stored, .units = field.units});
    if (field.units_like) fields.back().units_like = program_->fields[*field.units_like].name;
  }
  for (const Assignment& init : program_->inits) fields[init.field].has_init = true;
  for (const Stage& stage : program_->stages) {
    for (const Assignment& assignment : stage) fields[assignment.field].assigned = true;
  }
  return fields;
}

std::vector<Stencil::Param> Stencil::params() const {
  const std::vector<double> values = param_values();
  std::vector<Param> params;
  for (const Program::Param& param : program_->params)
    params.push_back({param.name, values[params.size()], param.help});
  std::stable_partition(params.begin(), params.end(),
                        [](const Param& param) { return is_identifier(param.name); });
  return params;
}

void Stencil::set(std::string_view param, double value) {
  program_->require_among(Program::names_of(program_->params), "param", param);
  settings_[std::string(param)] = value;
}

bool Stencil::needs_cell_size(std::string_view name) const {
  return program_->is_cell_size(name) && program_->values.contains(name) &&
         !settings_.contains(name);
}

void Stencil::vary_cell_size(const std::string& name) {
  varying_cell_sizes_.push_back(name);
  parse_again();
}

std::vector<Stencil::Table> Stencil::tables() const {
  std::vector<Table> tables;
  for (const auto& table : program_->tree.tables) tables.push_back(*table);
  return tables;
}

void Stencil::set_table(Table table) {
  std::vector<std::string> names;
  for (const auto& own : program_->tree.tables) names.push_back(own->name);
  program_->require_among(names, "table", table.name);
  const auto fits = [](std::int64_t side) { return side >= 1 && side <= most_table_values; };
  if (table.sides.size() > (is_volume() ? 3 : 2) || !std::ranges::all_of(table.sides, fits) ||
      !fits(shape_of(table).cells())) {
    throw UsageError(fmt::format(
        "the table {} must have one axis or two, or three in a volume stencil, and 1 to {} values.",
        quote(table.name), most_table_values));
  }
  const Shape shape = shape_of(table);
  if (shape.cells() != std::ssize(table.values)) {
    throw UsageError(fmt::format("the table {} has room for {} values, but was given {}.",
                                 quote(table.name), shape.cells(), table.values.size()));
  }
  Stencil changed = *this;
  std::erase_if(changed.given_tables_,
                [&](const auto& given) { return given->name == table.name; });
  changed.given_tables_.push_back(std::make_shared<const Table>(std::move(table)));
  changed.parse_again();
  *this = std::move(changed);
}

void Stencil::add_record(const std::string& definition) {
  Stencil changed = *this;
  changed.added_records_.push_back(definition);
  changed.parse_again();
  *this = std::move(changed);
}

std::vector<std::string> Stencil::record_names() const {
  return Program::names_of(program_->records);
}

void Stencil::stop_when(const std::string& condition, std::int64_t check_every) {
  Stencil changed = *this;
  changed.condition_ = condition;
  changed.parse_again();
  changed.check_every(check_every);
  *this = std::move(changed);
}

void Stencil::check_every(std::int64_t steps) {
  require_interval(steps, "stop tests");
  check_every_ = steps;
}

bool Stencil::has_stop_test() const {
  return program_->condition.has_value();
}

Series Stencil::series(const std::string& expression) const {
  const auto program = std::make_shared<Program>(*program_);
  const NodeId value = parse_series(*program, {"the series", expression});
  return
      [program, value, evaluator = Evaluator<double>(program->tree, {&value, 1}, param_values())](
          std::int64_t step) mutable {
        evaluator.evaluate({.step = step});
        return evaluator.real(value);
      };
}

std::vector<double> Stencil::param_values() const {
  std::vector<double> values;
  for (const Program::Param& param : program_->params) {
    const auto setting = settings_.find(param.name);
    values.push_back(setting == settings_.end()
                         ? value_of(program_->tree, param.default_value, values)
                         : setting->second);
  }
  return values;
}

void Stencil::check(const std::vector<std::string>& inputs) const {
  check_fields(inputs);
  check_requirements(*this);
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
    for (const auto& value : program_->values) known.push_back(value.first);
    for (const std::string& name : predefined_names(is_volume())) known.push_back(name);
    known.insert(known.end(), cell_size_names.begin(), cell_size_names.end());
    program_->source.fail(
        program_->fields[static_cast<std::size_t>(unknown - all.begin())].first_mention,
        fmt::format(
            "unknown field '{0}': it is read, but nothing gives it a value. Add an input as "
            "{0}=FILE, or define it.{1}",
            unknown->name, suggestion(unknown->name, known)));
  }
  const std::vector<std::string> names = Program::names_of(all);
  for (const std::string& input : inputs) {
    if (contains(names, input)) continue;
    throw UsageError(fmt::format("unknown field {} among the inputs. The fields of {} are {}.{}",
                                 quote(input), origin(), quote_all(names),
                                 suggestion(input, names)));
  }
}

std::string Stencil::key_with(const StencilOptions& options) const {
  std::string key;
  const auto add = [&](const auto&... numbers) {
    (key.append(reinterpret_cast<const char*>(&numbers), sizeof numbers), ...);
  };
  const auto add_text = [&](const std::string& text) {
    add(text.size());
    key += text;
  };
  const auto add_boundary = [&](const Boundary& sides) {
    for (const Edge& edge : sides.edges()) add(edge.mode, edge.value);
    add(sides.is_for_volumes);
  };
  const Boundaries& boundaries = options.boundary;
  add(options.type, options.kernel, options.most_fused_steps, options.fast_math, options.slice_rows,
      check_every_, settings_.size(), varying_cell_sizes_.size(), boundaries.by_field.size(),
      boundaries.common.has_value(), given_tables_.size(), options.unwanted_fields.size(),
      is_volume(), options.depth);
  if (draws_random_numbers(*this)) add(options.seed, options.slice);
  for (const std::string& name : options.unwanted_fields) add_text(name);
  for (const auto& table : given_tables_) {
    add_text(table->name);
    add(shape_of(*table), table->sides.size(), table->sides.front());
    key.append(reinterpret_cast<const char*>(table->values.data()),
               std::span(table->values).size_bytes());
  }
  add_text(origin());
  add_text(text());
  add_text(condition_.value_or(""));
  for (const std::string& name : varying_cell_sizes_) add_text(name);
  for (const auto& [name, value] : settings_) {
    add_text(name);
    add(value);
  }
  add_boundary(boundaries.common.value_or(Boundary{}));
  for (const auto& [name, sides] : boundaries.by_field) {
    add_text(name);
    add_boundary(sides);
  }
  return key;
}

std::shared_ptr<const Rule> Syntax::step_rule(const Stencil& stencil,
                                              const StencilOptions& options) {
  const auto lower = [&] {
    check_requirements(stencil);
    return rule_of_step(stencil.program_, stencil.param_values(), options, stencil.check_every_);
  };
  // Their series and callbacks cannot be compared.
  if (asks_for_taps(options) || !options.records.empty())
    return std::make_shared<const Rule>(lower());
  return stencil.last_operator_->rule_for("step:" + stencil.key_with(options), lower);
}

std::shared_ptr<const Rule> Syntax::init_rule(const Stencil& stencil, const Assignment& init,
                                              const StencilOptions& options) {
  const StencilOptions plain{.boundary = options.boundary,
                             .type = options.type,
                             .fast_math = options.fast_math,
                             .slice_rows = options.slice_rows,
                             .seed = options.seed,
                             .slice = options.slice,
                             .depth = options.depth};
  return stencil.last_operator_->rule_for(
      fmt::format("init {}:{}", init.field, stencil.key_with(plain)),
      [&] { return rule_of_init(stencil.program_, init, stencil.param_values(), plain); });
}

BoundOperator Stencil::step_operator(const StencilOptions& options) const {
  return make_operator(Syntax::step_rule(*this, options));
}

}  // namespace chunkrun
