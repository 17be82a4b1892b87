#include <fmt/format.h>

#include <chunkrun/core/text.hpp>

#include "objects.hpp"
#include "options.hpp"

using namespace chunkrun;
using namespace chunkrun::c;

namespace {

StencilOptions stencil_options(const Options& options, const Fields& fields) {
  const Job& job = options.job;
  // A float64 grid can serve in no other compute type.
  const bool has_float64 = std::ranges::any_of(
      fields, [](const auto& field) { return field.second.type() == ElementType::float64; });
  return {.boundary = job.boundary,
          .type = job.precision.value_or(has_float64 ? ElementType::float64 : ElementType::float32),
          .kernel = job.kernel,
          .fast_math = job.fast_math,
          .records = options.records,
          .record_every = job.record_every,
          .seed = job.seed};
}

// In a volume, words such as `plane` are not fields.
void fit_to_fields(Stencil& stencil, std::span<const chunkrun_field> given, const Fields& grids) {
  if (grids.begin()->second.size().planes) stencil.make_volume();
  const std::vector<std::string> names = field_names(stencil);
  for (const chunkrun_field& field : given) {
    if (contains(names, field.name)) continue;
    throw UsageError(fmt::format("the stencil has no field {}. Its fields are {}.",
                                 quote(field.name), quote_all(names)));
  }
}

Pending<RunSummary> queue_steps(const chunkrun_stencil* stencil, const chunkrun_field* fields,
                                std::size_t count, std::int64_t first_step, std::int64_t steps,
                                const Options& options) {
  Stencil rule = stencil_of(stencil)->copy();
  const GivenFields given = given_fields(array_at(fields, count, "the fields"));
  fit_to_fields(rule, {fields, count}, given.grids);
  if (first_step < 0 || steps < 0 || steps > max_steps - first_step) {
    throw UsageError(fmt::format("{} steps from step {} do not lie between steps 0 and {}.", steps,
                                 first_step, max_steps));
  }
  RunOptions run = options.job.run;
  run.first_step = first_step;
  run.steps = first_step + steps;
  StencilOptions how = stencil_options(options, given.grids);
  for (const std::string& name : field_names(rule)) {
    if (!given.grids.contains(name)) how.unwanted_fields.insert(name);
  }
  return simulate(*manager_of(given.owner), rule, given.grids, std::move(run), how);
}

}  // namespace

chunkrun_status chunkrun_add_missing_fields(const chunkrun_stencil* stencil, chunkrun_field* fields,
                                            size_t count, const chunkrun_options* options) {
  return guarded([&] {
    Stencil rule = stencil_of(stencil)->copy();
    const std::span<chunkrun_field> wanted = array_at(fields, count, "the fields");
    GivenFields all = given_fields(wanted, NullGrids::skipped);
    fit_to_fields(rule, wanted, all.grids);
    add_missing_fields(*manager_of(all.owner), rule, all.grids,
                       stencil_options(options_for(for_run, options), all.grids));
    for (chunkrun_field& field : wanted) {
      if (field.grid == nullptr) field.grid = handle_for(all.grids.at(field.name), all.owner);
    }
  });
}

chunkrun_status chunkrun_simulate(const chunkrun_stencil* stencil, const chunkrun_field* fields,
                                  size_t count, int64_t first_step, int64_t steps,
                                  const chunkrun_options* options, chunkrun_report* report) {
  return guarded([&] {
    if (report != nullptr) *report = {};
    const RunSummary summary =
        queue_steps(stencil, fields, count, first_step, steps, options_for(for_run, options)).get();
    if (report != nullptr) *report = report_of(summary);
  });
}

chunkrun_status chunkrun_simulate_queued(const chunkrun_stencil* stencil,
                                         const chunkrun_field* fields, size_t count,
                                         int64_t first_step, int64_t steps,
                                         const chunkrun_options* options) {
  return guarded([&] {
    Options given = options_for(for_run, options);
    // Runs that could be stopped are not merged.
    given.job.run.stop = {};
    queue_steps(stencil, fields, count, first_step, steps, given);
  });
}
