#include <fmt/format.h>

#include <chunkrun/api/simulate.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/kernels/reductions.hpp>
#include <chunkrun/kernels/stencil_setup.hpp>

namespace chunkrun {
namespace {

Pending<RunSummary> run_bound(ChunkManager& manager, const BoundOperator& bound,
                              const Fields& fields, RunOptions run) {
  std::vector<Grid> grids;
  for (const std::string& name : bound.fields) {
    const auto found = fields.find(name);
    if (found == fields.end())
      throw UsageError(fmt::format("no grid was given for the field '{}'.", name));
    grids.push_back(found->second);
  }
  return manager.run(bound.rule, grids, std::move(run));
}

void start(ChunkManager& manager, const Init& init, const Fields& fields) {
  const Grid& grid = fields.at(init.field);
  if (const auto* value = std::get_if<double>(&init.start)) {
    grid.fill(*value).get();
  } else if (const auto* other = std::get_if<std::string>(&init.start)) {
    grid.copy_from(fields.at(*other)).get();
  } else {
    run_bound(manager, std::get<BoundOperator>(init.start), fields, {}).get();
  }
}

}  // namespace

void add_missing_fields(ChunkManager& manager, const Stencil& stencil, Fields& fields,
                        const StencilOptions& options) {
  if (fields.empty())
    throw UsageError("a stencil needs at least one input, to give the grid its shape.");
  std::vector<std::string> inputs;
  for (const auto& field : fields) inputs.push_back(field.first);
  stencil.check(inputs);
  const Shape shape = fields.begin()->second.shape();
  Fields all = fields;
  for (const Stencil::Field& field : stencil.fields()) {
    if (!all.contains(field.name)) all.emplace(field.name, manager.create(shape, options.type));
  }
  for (const Init& init : inits_of(stencil, inputs, options)) start(manager, init, all);
  std::map<std::string, FieldRange> ranges;
  check_requirements(stencil, [&](const std::string& field) {
    if (!ranges.contains(field)) {
      const auto reduction = summary_reduction(options.type, false);
      all.at(field).reduce(reduction).get();
      const Summary summary = reduction->result();
      ranges[field] = summary.count > 0 ? FieldRange{summary.min, summary.max} : FieldRange{};
    }
    return ranges[field];
  });
  fields = std::move(all);
}

Pending<RunSummary> simulate(ChunkManager& manager, const Stencil& stencil, const Fields& fields,
                             RunOptions run, const StencilOptions& options) {
  return run_bound(manager, stencil.step_operator(options), fields, std::move(run));
}

}  // namespace chunkrun
