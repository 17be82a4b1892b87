#include <fmt/format.h>
#include <fmt/ranges.h>

#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/kernels/stencil_setup.hpp>

#include "language/evaluate.hpp"
#include "language/program.hpp"

namespace chunkrun {

std::set<std::string> fields_with_required_range(const Stencil& stencil) {
  const Program& program = Syntax::of(stencil);
  std::set<std::string> names;
  for (const Program::Requirement& requirement : program.requirements) {
    for (const auto& [kind, value] : requirement.bounds)
      names.insert(program.fields[program.tree[value].read.field].name);
  }
  return names;
}

void check_requirements(const Stencil& stencil,
                        const std::function<FieldRange(const std::string&)>& range_of) {
  const Program& program = Syntax::of(stencil);
  for (const auto& table : program.tree.tables) {
    if (!table->values.empty()) continue;
    throw UsageError(
        fmt::format("{} needs values for its table {}.", stencil.origin(), quote(table->name)));
  }
  std::vector<double> values = Syntax::param_values(stencil);
  std::vector<std::string> names = Program::names_of(program.params);
  for (const Program::Requirement& requirement : program.requirements) {
    if (!requirement.bounds.empty() && !range_of) continue;
    values.resize(limits::params);
    names.resize(limits::params);
    for (const auto& [kind, value] : requirement.bounds) {
      const std::string& field = program.fields[program.tree[value].read.field].name;
      const FieldRange range = range_of(field);
      values.push_back(kind == TotalKind::min ? range.min : range.max);
      names.push_back(fmt::format("{}({})", kind == TotalKind::min ? "min" : "max", field));
    }
    Evaluator<double> evaluator(program.tree, {&requirement.condition, 1}, values);
    evaluator.evaluate();
    if (evaluator.flag(requirement.condition)) continue;
    std::vector<std::string> settings;
    for (const NodeId id : program.tree.needed_by({&requirement.condition, 1})) {
      if (program.tree[id].op != Op::param) continue;
      const auto index = static_cast<std::size_t>(program.tree[id].value);
      settings.push_back(fmt::format("{} = {}", names[index], values[index]));
    }
    if (settings.empty()) settings.emplace_back("to run");
    throw UsageError(fmt::format("{} refuses {}: {}", stencil.origin(), fmt::join(settings, ", "),
                                 printable(requirement.message)));
  }
}

}  // namespace chunkrun
