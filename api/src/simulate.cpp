#include <fmt/core.h>

#include <chunkrun/api/simulate.hpp>
#include <chunkrun/core/error.hpp>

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
  for (const BoundOperator& init : stencil.init_operators(inputs, options))
    run_bound(manager, init, all, {}).get();
  fields = std::move(all);
}

Pending<RunSummary> simulate(ChunkManager& manager, const Stencil& stencil, const Fields& fields,
                             RunOptions run, const StencilOptions& options) {
  return run_bound(manager, stencil.step_operator(options), fields, std::move(run));
}

}  // namespace chunkrun
