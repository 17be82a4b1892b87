#include <algorithm>
#include <bit>
#include <chunkrun/core/text.hpp>
#include <chunkrun/kernels/stencil_setup.hpp>
#include <cmath>

#include "operator/stencil_operator.hpp"

namespace chunkrun {
namespace {

// A value or a copy takes no pass over the grid, and no memory.
decltype(Init::start) start_by(const std::shared_ptr<const Rule>& rule) {
  if (!rule->passes.empty()) return make_operator(rule);
  const Node& value = rule->tree[rule->stages.front().assignments.front().value];
  if (value.op == Op::literal) return std::bit_cast<double>(value.value);
  if (value.op == Op::param) return rule->params[static_cast<std::size_t>(value.value)];
  if (value.op == Op::read && !value.read.is_moved()) return rule->field_names[value.read.field];
  return make_operator(rule);
}

}  // namespace

std::vector<Init> inits_of(const Stencil& stencil, const std::vector<std::string>& inputs,
                           const StencilOptions& options) {
  const Program& program = Syntax::of(stencil);
  std::vector<Init> inits;
  for (const Assignment& init : program.inits) {
    const std::string& name = program.fields[init.field].name;
    if (!contains(inputs, name))
      inits.push_back({name, start_by(Syntax::init_rule(stencil, init, options))});
  }
  return inits;
}

Boundary boundary_of(const Stencil& stencil, const std::string& field, const Boundaries& given) {
  return given.of(field, &Syntax::of(stencil).boundaries);
}

bool mentions_nan(const Stencil& stencil, const StencilOptions& options) {
  const Program& program = Syntax::of(stencil);
  std::vector<double> numbers = Syntax::param_values(stencil);
  for (NodeId id = 0; id < program.tree.size(); ++id) {
    const Node& node = program.tree[id];
    if (node.op == Op::literal && node.type == ValueType::real)
      numbers.push_back(std::bit_cast<double>(node.value));
  }
  for (const auto& table : program.tree.tables)
    numbers.insert(numbers.end(), table->values.begin(), table->values.end());
  for (const Program::Field& field : program.fields) {
    const Boundary sides = boundary_of(stencil, field.name, options.boundary);
    for (const Edge& edge : sides.edges()) numbers.push_back(edge.value);
  }
  return std::any_of(numbers.begin(), numbers.end(),
                     [](double number) { return std::isnan(number); });
}

std::string bare_code(const std::string& text, const std::string& origin) {
  const SourceText source{origin, text};
  std::string code;
  for (const Token& token : tokenise(source)) {
    if (token.kind != Token::Kind::statement_end && token.kind != Token::Kind::text_end) {
      code.append(token.text) += ' ';
    } else if (code.ends_with(' ')) {
      code += '\n';
    }
  }
  return code;
}

bool has_param(const Stencil& stencil, std::string_view param) {
  return contains(Program::names_of(Syntax::of(stencil).params), param);
}

std::string param_that_settles(const Stencil& stencil, const std::string& param) {
  const Program& program = Syntax::of(stencil);
  for (const Program::Param& other : program.params) {
    if (other.default_value == program.values.at(param)) return other.name;
  }
  return param;
}

bool depends_on_default(const Stencil& stencil, std::string_view param) {
  const Program& program = Syntax::of(stencil);
  std::vector<NodeId> roots;
  for (const Assignment& init : program.inits) roots.push_back(init.value);
  for (const Stage& stage : program.stages) {
    for (const Assignment& assignment : stage) roots.push_back(assignment.value);
  }
  if (program.condition) {
    roots.push_back(program.condition->holds);
    for (const Condition::Total& total : program.condition->totals) roots.push_back(total.value);
  }
  for (const Program::Repeat& repeat : program.repeats) roots.push_back(repeat.count);
  for (const Program::Record& record : program.records) {
    roots.push_back(record.value);
    for (const Condition::Total& total : record.totals) roots.push_back(total.value);
  }
  // A default uses only earlier params, so one pass from the last finds them all.
  for (std::size_t index = program.params.size(); index-- > 0;) {
    const Program::Param& candidate = program.params[index];
    const std::vector<NodeId> needed = program.tree.needed_by(roots);
    const bool is_used =
        std::binary_search(needed.begin(), needed.end(), program.values.at(candidate.name));
    if (!is_used || Syntax::is_set(stencil, candidate.name)) continue;
    if (candidate.name == param) return true;
    roots.push_back(candidate.default_value);
  }
  return false;
}

bool takes_totals(const Stencil& stencil) {
  const Program& program = Syntax::of(stencil);
  const auto has_total = [&](const Assignment& assignment) {
    return program.tree
        .find(assignment.value, [](const Node& node) { return node.op == Op::total; })
        .has_value();
  };
  return stencil.has_stop_test() || !fields_with_required_range(stencil).empty() ||
         std::ranges::any_of(program.inits, has_total) ||
         std::ranges::any_of(program.stages, [&](const Stage& stage) {
           return std::ranges::any_of(stage, has_total);
         });
}

bool can_stack_slices(const Stencil& stencil, const StencilOptions& options) {
  if (stencil.is_volume() || takes_totals(stencil) || !options.records.empty()) return false;
  return Syntax::step_rule(stencil, options)->passes.empty() &&
         std::ranges::all_of(Syntax::of(stencil).inits, [&](const Assignment& init) {
           return Syntax::init_rule(stencil, init, options)->passes.empty();
         });
}

bool draws_random_numbers(const Stencil& stencil) {
  return Syntax::of(stencil).draws > 0;
}

bool needs_coordinate(const Stencil& stencil, std::string_view name) {
  return Syntax::of(stencil).plain_coordinates.contains(name);
}

bool reads_neighbours(const Stencil& stencil) {
  const Tree& tree = Syntax::of(stencil).tree;
  for (NodeId id = 0; id < tree.size(); ++id) {
    if (tree[id].read.is_moved() || tree[id].op == Op::window) return true;
  }
  return false;
}

}  // namespace chunkrun
