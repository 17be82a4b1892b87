#include <fmt/format.h>

#include <chunkrun/api/simulate.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/kernels/reductions.hpp>
#include <chunkrun/kernels/stencil_setup.hpp>

#include "simulation/ground.hpp"
#include "simulation/plain_run.hpp"

namespace chunkrun {
namespace {

const Grid& grid_of(const Fields& fields, const std::string& name) {
  const auto found = fields.find(name);
  if (found == fields.end())
    throw UsageError(fmt::format("no grid was given for the field '{}'.", name));
  return found->second;
}

// Queues a reduction for each field whose range a `require` needs. The result checks them all, and
// may be called once those have taken effect.
std::function<void()> queue_requirements(const Stencil& stencil, const Fields& fields) {
  std::map<std::string, std::shared_ptr<ReductionTo<Summary>>> ranges;
  for (const std::string& name : fields_with_required_range(stencil)) {
    const Grid& grid = grid_of(fields, name);
    grid.reduce(ranges[name] = summary_reduction(grid.type(), false));
  }
  return [stencil, ranges] {
    check_requirements(stencil, [&](const std::string& name) {
      const Summary summary = ranges.at(name)->result();
      return summary.count > 0 ? FieldRange{summary.min, summary.max} : FieldRange{};
    });
  };
}

// A stencil with what its fields' datasets say, and those fields with any cell sizes that vary.
struct Grounded {
  Grounded(ChunkManager& manager, Stencil given, const Fields& given_fields,
           StencilOptions given_options)
      : stencil(std::move(given)), fields(given_fields), options(std::move(given_options)) {
    for (const Stencil::Field& field : stencil.fields()) {
      if (fields.contains(field.name)) size = fields.at(field.name).size();
    }
    if (size.planes) stencil.make_volume();
    options.depth = size.depth();
    std::map<std::string, InputDataset> inputs;
    for (const auto& [name, grid] : fields) {
      const std::shared_ptr<const Provenance>& known = grid.provenance();
      if (!known) continue;
      if (known->has_its_values) inputs.emplace(name, known->input);
      if (!place || (!place->input.has_coordinates() && known->input.has_coordinates()))
        place = known;
    }
    if (!place) return;
    const GroundInputs ground{
        inputs, place->input, place->input, options, manager.options().on_warning, size.planes};
    for (const auto& [name, source] : put_on_ground(stencil, ground))
      fields.emplace(name, manager.attach(source));
  }

  Stencil stencil;
  Fields fields;
  StencilOptions options;
  GridSize size;
  std::shared_ptr<const Provenance> place;
};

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

Pending<RunSummary> run_bound(ChunkManager& manager, const BoundOperator& bound,
                              const Fields& fields, RunOptions run, const RunWatch& watch) {
  std::vector<Grid> grids;
  grids.reserve(bound.fields.size());
  for (const std::string& name : bound.fields) grids.push_back(grid_of(fields, name));
  return watch.run(manager, bound.rule, grids, std::move(run));
}

void start_missing_fields(ChunkManager& manager, const Stencil& stencil, const GridSize& size,
                          Fields& fields, const StencilOptions& options) {
  std::vector<std::string> inputs;
  for (const auto& field : fields) inputs.push_back(field.first);
  stencil.check(inputs);
  Fields all = fields;
  for (const Stencil::Field& field : stencil.fields()) {
    if (!all.contains(field.name))
      all.emplace(field.name, manager.create_sized(size, options.type));
  }
  for (const Init& init : inits_of(stencil, inputs, options)) start(manager, init, all);
  const std::function<void()> check = queue_requirements(stencil, all);
  if (!fields_with_required_range(stencil).empty()) manager.barrier().get();
  check();
  fields = std::move(all);
}

void add_missing_fields(ChunkManager& manager, const Stencil& stencil, Fields& fields,
                        const StencilOptions& options) {
  if (fields.empty())
    throw UsageError("a stencil needs at least one input, to give the grid its shape.");
  Grounded grounded(manager, stencil, fields, options);
  start_missing_fields(manager, grounded.stencil, fields.begin()->second.size(), grounded.fields,
                       grounded.options);
  const auto place = grounded.place
                         ? std::make_shared<Provenance>(Provenance{grounded.place->input, false})
                         : nullptr;
  // In a volume, `plane`, `planes` and `cell_dz` are not fields.
  Stencil named = stencil;
  if (grounded.size.planes) named.make_volume();
  for (const Stencil::Field& field : named.fields())
    fields.emplace(field.name, grounded.fields.at(field.name).with_provenance(place));
}

Pending<RunSummary> simulate(ChunkManager& manager, const Stencil& stencil, const Fields& fields,
                             RunOptions run, const StencilOptions& options) {
  const Grounded grounded(manager, stencil, fields, options);
  const BoundOperator bound = grounded.stencil.step_operator(grounded.options);
  if (run.only_plans) return run_bound(manager, bound, grounded.fields, std::move(run));
  if (!grounded.place) warn_of_no_ground(grounded.stencil, manager.options().on_warning);
  // As in a job, ranges are checked before the first step and not when a run is resumed.
  if (run.first_step == 0 && run.steps > 0 && !fields_with_required_range(stencil).empty()) {
    run.on_start = [check = queue_requirements(grounded.stencil, grounded.fields),
                    next = std::move(run.on_start)](const Plan& plan, const std::string& kernel) {
      check();
      if (next) next(plan, kernel);
    };
  }
  return run_bound(manager, bound, grounded.fields, std::move(run));
}

}  // namespace chunkrun
