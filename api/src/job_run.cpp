#include "job_run.hpp"

#include <fmt/core.h>

#include <chunkrun/core/error.hpp>

namespace chunkrun {
namespace {

void add_slice(JobReport& report, const RunSummary& slice) {
  const RunSummary before = std::exchange(report.run, slice);
  report.run.steps = std::max(before.steps, slice.steps);
  report.run.seconds += before.seconds;
  if (before.converged == false) report.run.converged = false;
  report.updates += static_cast<double>(report.shape.cells()) * static_cast<double>(slice.steps);
}

}  // namespace

JobRun::JobRun(const Job& job)
    : job_(job),
      names_(job),
      inputs_(job, names_),
      stencil_(job.stencil),
      options_{.boundary = job.boundary,
               .type = job.precision.value_or(inputs_.compute_type()),
               .kernel = job.kernel,
               .fast_math = job.fast_math} {
  if (stencil_) settle_stencil();
  if (!job.run.only_plans) outputs_.emplace(job, names_, inputs_, options_.type);
  ManagerOptions manager = job.manager;
  manager.host_memory = host_budget_beside(job.manager, inputs_.cache_bytes());
  manager_.emplace(std::move(manager));
  if (stencil_) check_budget();
}

void JobRun::settle_stencil() {
  cell_size_sources_ = inputs_.bind_cell_sizes(*stencil_, options_.type);
  for (const SourceSpec& source : job_.sources)
    options_.sources.push_back(source_for(source, *stencil_, job_.run.steps));
  for (const ReceiverSpec& receivers : job_.receivers)
    options_.receivers.push_back(receivers_for(receivers, inputs_.shape()));
}

// All of the job's operators are checked together, so that a refusal names a budget for them all.
void JobRun::check_budget() {
  std::vector<std::pair<std::shared_ptr<const TileOperator>, RunOptions>> runs{
      {stencil_->step_operator(options_).rule, job_.run}};
  for (const Init& init : stencil_->inits(names_.input_names(), options_)) {
    if (const auto* bound = std::get_if<BoundOperator>(&init.start))
      runs.emplace_back(bound->rule, RunOptions{});
  }
  manager_->check_budget(inputs_.shape(), std::move(runs)).get();
}

Grid JobRun::attach(const std::string& field, std::int64_t slice, ElementType type) {
  const Hdf5Input& input = inputs_.by_field().at(field);
  return manager_->attach(watched(input.source(type, input.slice_count() == 1 ? 0 : slice),
                                  input_oddities_, declared_type(job_, field)));
}

Fields JobRun::start_fields(std::int64_t slice) {
  Fields fields;
  for (const auto& [name, input] : inputs_.by_field()) {
    if (input.slice_count() > 1) {
      fields.emplace(name, attach(name, slice, options_.type));
    } else if (!common_fields_.contains(name)) {
      common_fields_.emplace(name, attach(name, slice, options_.type));
    }
  }
  for (const auto& [name, source] : cell_size_sources_)
    fields.emplace(name, manager_->attach(source));
  for (const auto& [name, grid] : common_fields_)
    fields.emplace(name, manager_->create(grid.shape(), grid.type())).first->second.copy_from(grid);
  if (slice + 1 == inputs_.slice_count()) common_fields_.clear();
  if (stencil_) add_missing_fields(*manager_, *stencil_, fields, options_);
  if (job_.run.steps > 0 || job_.precision) return fields;
  for (const auto& [name, input] : inputs_.by_field()) {
    if (!input.is_encoded()) fields.at(name) = attach(name, slice, input.stored_type());
  }
  return fields;
}

RunSummary JobRun::run_slice(std::int64_t slice) {
  const Fields fields = start_fields(slice);
  RunOptions run = job_.run;
  run.discards_grids = true;
  if (slice > 0) run.on_start = nullptr;
  if (run.on_progress) {
    run.on_progress = [this, slice](double share) {
      job_.run.on_progress((static_cast<double>(slice) + share) /
                           static_cast<double>(inputs_.slice_count()));
    };
  }
  outputs_->begin_slice(slice, fields, run, options_);
  RunSummary summary;
  if (run.steps != 0) {
    summary = simulate(*manager_, *stencil_, fields, run, options_).get();
  } else {
    for (const RunOutput& output : run.outputs) output.grid.write_to(output.sink, run.stop).get();
  }
  outputs_->end_slice(summary.steps);
  return summary;
}

RunSummary JobRun::plan() {
  if (job_.run.steps == 0) throw UsageError("a copy has no plan. Give at least 1 step.");
  Fields fields;
  for (const Stencil::Field& field : stencil_->fields())
    fields.emplace(field.name, manager_->create(inputs_.shape(), options_.type));
  RunOptions run = job_.run;
  run.discards_grids = true;
  return simulate(*manager_, *stencil_, fields, run, options_).get();
}

void JobRun::warn_of_results(const JobReport& report) const {
  const auto& warn = job_.manager.on_warning;
  if (!warn) return;
  if (report.saturated_cells > 0) {
    warn(fmt::format(
        "{} {} outside the range of the output's type, and saturated. Choose a wider type.",
        report.saturated_cells, report.saturated_cells == 1 ? "cell was" : "cells were"));
  }
  if (const auto every = job_.run.every; every && report.run.steps % *every != 0) {
    warn(fmt::format("the last {} of the {} steps are in no snapshot.", report.run.steps % *every,
                     report.run.steps));
  }
  if (!stencil_ || input_oddities_->has_infinity) return;
  // Infinities soon meet one another, and leave only NaNs to show for it.
  const Oddities& result = outputs_->oddities();
  if (result.has_infinity ||
      (result.has_nan && !input_oddities_->has_nan && !stencil_->mentions_nan(options_))) {
    warn(
        fmt::format("the result has {}, though the input had none. The steps may be unstable, or "
                    "overflow or divide by zero.",
                    result.has_infinity ? "infinities" : "NaNs"));
  }
}

JobReport JobRun::run() {
  JobReport report{
      .shape = inputs_.shape(), .slices = inputs_.slice_count(), .type = options_.type};
  if (job_.run.only_plans) {
    report.run = plan();
  } else {
    for (std::int64_t slice = 0; slice < report.slices; ++slice)
      add_slice(report, run_slice(slice));
    outputs_->commit();
    report.saturated_cells = outputs_->saturated_cells();
    warn_of_results(report);
  }
  report.statistics = manager_->statistics().get();
  report.statistics.bytes_written -= outputs_ ? outputs_->previewed_bytes() : 0;
  return report;
}

}  // namespace chunkrun
