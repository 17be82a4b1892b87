#include "job/job_run.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <chunkrun/core/cell_conversion.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/tiling.hpp>
#include <chunkrun/io/stacks.hpp>
#include <chunkrun/kernels/stencil_setup.hpp>
#include <chunkrun/paging/ranks.hpp>

#include "datasets/host_shares.hpp"
#include "job/fingerprint.hpp"
#include "job/job_ranks.hpp"
#include "job/slice_batch.hpp"
#include "managers/brief_job.hpp"
#include "simulation/ground.hpp"
#include "simulation/joint_observer.hpp"
#include "simulation/plain_run.hpp"

namespace chunkrun {
namespace {

void add_slice(JobReport& report, const RunSummary& slice, const GridSize& size,
               std::int64_t first_step) {
  const RunSummary before = std::exchange(report.run, slice);
  report.run.steps = std::max(before.steps, slice.steps);
  if (slice.steps == first_step) {
    report.run.plan = before.plan;
    report.run.kernel = before.kernel;
  }
  report.run.seconds += before.seconds;
  if (before.converged == false) report.run.converged = false;
  if (slice.caveat.empty()) report.run.caveat = before.caveat;
  report.updates +=
      static_cast<double>(size.cells()) * static_cast<double>(slice.steps - first_step);
}

// Each block holds whole default tiles, so that no tile is written twice.
Grid copy_of(TileSource& source, ChunkManager& manager) {
  Grid grid = manager.create_sized(source.size(), source.type());
  const std::int64_t depth = source.size().depth();
  const Tiling blocks(source.shape(),
                      tile_of_area(source.shape(), ceil_div(std::int64_t{1} << 20, depth)));
  std::vector<std::byte> cells(
      static_cast<std::size_t>(blocks.tile().cells() * depth * size_of(source.type())));
  for (std::size_t block = 0; block < blocks.size(); ++block) {
    source.read(blocks.box(block), cells.data());
    grid.write(blocks.box(block), cells.data()).get();
  }
  return grid;
}

}  // namespace

JobRun::JobRun(const Job& job, const std::vector<std::filesystem::path>& table_files,
               std::shared_ptr<RunObserver> observer, SpareManager& spare)
    : job_(job),
      observer_(std::move(observer)),
      spare_(spare),
      names_(job),
      inputs_(job, names_),
      stencil_(job.stencil),
      options_{.boundary = job.boundary,
               .type = inputs_.compute_type(),
               .kernel = job.kernel,
               .fast_math = job.fast_math,
               .record_every = job.record_every,
               .seed = job.seed,
               .depth = inputs_.size().depth()} {
  if (stencil_) settle_stencil();
  if (!job.run.only_plans) {
    std::vector<std::filesystem::path> read =
        files_read(job, inputs_, sources_ ? &*sources_ : nullptr);
    read.insert(read.end(), table_files.begin(), table_files.end());
    if (job.checkpoints) checkpoints_.emplace(job, read, watch_);
    outputs_.emplace(job, names_, inputs_, read, options_.type, [this](const auto& file) {
      return checkpoints_ && checkpoints_->may_replace(file);
    });
  }
  ManagerOptions manager = manager_options();
  if (const auto batch = batch_for(job, inputs_, stencil_, options_, manager)) {
    manager.tile = batch->tile;
    batch_slices_ = batch->slices;
    options_.slice_rows = inputs_.shape().rows;
    if (outputs_) outputs_->take_stacks(options_.slice_rows);
  } else if (!manager.tile && manager.ranks->count() == 1 && !inputs_.size().planes) {
    manager.tile = tile_for_brief_job(job, inputs_.shape(), manager);
  }
  // A shared job's status has its manager's own counts.
  if (job.share) spare.drop();
  manager_ = spare.take(manager);
  if (stencil_) check_budget();
  if (job.share && !job.run.only_plans) start_sharing();
}

void JobRun::settle_stencil() {
  const Warn& warn = job_.manager.on_warning;
  if (!inputs_.is_empty()) {
    ground_sources_ =
        put_on_ground(*stencil_, {inputs_.by_field(), inputs_.leader(), inputs_.placed(), options_,
                                  warn, inputs_.size().planes});
  } else if (!job_.run.only_plans) {
    warn_of_no_ground(*stencil_, warn);
  }
  options_.sources = sources_.emplace(job_, *stencil_, cache_share_of(job_)).all();
  for (const ReceiverSpec& receivers : job_.receivers)
    options_.receivers.push_back(receivers_for(receivers, inputs_.size()));
  for (const std::string& name : names_.records) latest_records_.push_back({name});
  options_.records = latest_takes(0);
  options_.unwanted_fields = names_.unwanted(job_);
  if (job_.record_every != 1 && names_.records.empty())
    warn("the interval between records has no effect, since no record is saved, added or shared.");
  if (job_.seed != 0 && !draws_random_numbers(*stencil_))
    warn("the seed has no effect, since the stencil calls neither random() nor normal().");
}

StencilOptions JobRun::options_for(std::int64_t slice) const {
  StencilOptions options = options_;
  options.slice = slice;
  return options;
}

std::vector<Record> JobRun::latest_takes(std::int64_t slice) {
  std::vector<Record> takes;
  for (std::size_t i = 0; i < latest_records_.size(); ++i) {
    takes.push_back({latest_records_[i].name, [this, i, slice](std::int64_t step, double value) {
                       RecordValue& latest = latest_records_[i];
                       latest.step = step;
                       latest.value = value;
                       latest.slice = slice;
                       if (host_) host_->note(i, latest);
                     }});
  }
  return takes;
}

ManagerOptions JobRun::manager_options() {
  ManagerOptions options = job_.manager;
  options.host_memory = host_budget_beside(
      options, inputs_.cache_bytes() + (sources_ ? sources_->reader().most_bytes() : 0));
  if (options.devices.empty() && options.contexts.empty())
    options.devices =
        own_devices(*options.ranks, select_devices(find_devices(), "auto", inputs_.needs()));
  if (job_.on_compiling) {
    options.on_compiling = [this](double seconds) {
      if (job_.manager.on_compiling) job_.manager.on_compiling(seconds);
      if (checkpoints_) checkpoints_->note_compiling(seconds);
      job_.on_compiling(seconds, [this] { return abandon(); });
    };
  }
  return options;
}

bool JobRun::abandon() {
  if (job_.manager.ranks->count() > 1 || (checkpoints_ && !checkpoints_->abandon())) return false;
  if (outputs_) outputs_->discard();
  const std::lock_guard lock(abandon_mutex_);
  if (host_) host_->withdraw();
  return true;
}

// All of the job's operators are checked together, so that a refusal names a budget for them all.
void JobRun::check_budget() {
  std::vector<std::pair<std::shared_ptr<const TileOperator>, RunOptions>> runs{
      {stencil_->step_operator(options_).rule, job_.run}};
  for (const Init& init : inits_of(*stencil_, names_.input_names(), options_)) {
    if (const auto* bound = std::get_if<BoundOperator>(&init.start))
      runs.emplace_back(bound->rule, RunOptions{});
  }
  manager_->check_budget(run_size().lines(), runs).get();
}

void JobRun::start_sharing() {
  if (job_.run.steps == 0) throw UsageError("a copy has no steps to share. Give at least 1.");
  JobStatus status{.process = getpid(),
                   .shape = inputs_.shape(),
                   .type = options_.type,
                   .fields = state_fields_of(*stencil_),
                   .slices = inputs_.slice_count(),
                   .steps = job_.run.steps,
                   .statistics = manager_->statistics().get(),
                   .records = latest_records_,
                   .planes = inputs_.size().planes};
  const std::lock_guard lock(abandon_mutex_);
  host_ = std::make_shared<share::Host>(*job_.share, std::move(status));
}

void JobRun::stop_sharing() {
  const std::lock_guard lock(abandon_mutex_);
  host_.reset();
}

GridSize JobRun::run_size(std::int64_t slice) const {
  GridSize size = inputs_.size();
  size.shape.rows *= count_from(slice);
  return size;
}

Grid JobRun::attach(const std::string& field, std::int64_t slice, ElementType type) {
  std::shared_ptr<TileSource> source = inputs_.source_of(field, type, slice, count_from(slice));
  if (checkpoints_) source = checkpoints_->for_run(field, source);
  source = watched(source, input_oddities_, declared_type(job_, field));
  // A run may read its inputs at any time, and another job holds a step only briefly.
  return inputs_.shared_steps().contains(field) ? copy_of(*source, *manager_)
                                                : manager_->attach(source);
}

// Narrow numbers that need no decoding or rounding stay narrow, until a window gathers them.
Grid JobRun::attach_to_compute(const std::string& field, std::int64_t slice) {
  const InputDataset& input = inputs_.by_field().at(field);
  const ElementType stored = input.stored_type();
  if (input.is_encoded() || input.has_default_fill() || stored == options_.type ||
      !holds_all_of(options_.type, stored) ||
      !holds_all_of(declared_type(job_, field).value_or(stored), stored) ||
      stored == ElementType::float32)
    return attach(field, slice, options_.type);
  Grid grid = manager_->create_sized(run_size(slice), options_.type);
  grid.copy_from(attach(field, slice, stored));
  return grid;
}

Fields JobRun::start_fields(std::int64_t slice) {
  Fields fields;
  // A 2D stencil takes another job's volume a plane at a time.
  bool reads_shared_again = false;
  for (const auto& [name, input] : inputs_.by_field()) {
    if (inputs_.slices_in(input) > 1 || batch_slices_ > 1) {
      fields.emplace(name, attach_to_compute(name, slice));
      reads_shared_again |=
          inputs_.shared_steps().contains(name) && slice + 1 < inputs_.slice_count();
    } else if (!common_fields_.contains(name)) {
      common_fields_.emplace(name, attach_to_compute(name, slice));
    }
  }
  if (!reads_shared_again) inputs_.release_shared();
  for (const auto& [name, source] : ground_sources_)
    fields.emplace(name, manager_->attach(repeated(source, count_from(slice))));
  for (const auto& [name, grid] : common_fields_)
    fields.emplace(name, manager_->create_sized(grid.size(), grid.type()))
        .first->second.copy_from(grid);
  if (slice + 1 == inputs_.slice_count()) common_fields_.clear();
  if (stencil_)
    start_missing_fields(*manager_, *stencil_, run_size(slice), fields, options_for(slice));
  for (const auto& [name, input] : inputs_.by_field()) {
    if (inputs_.copies_stored_numbers(name))
      fields.at(name) = attach(name, slice, input.stored_type());
  }
  return fields;
}

Fields JobRun::resumed_fields(const SavedSlice& saved) {
  Fields fields;
  for (const auto& [name, source] : saved.fields) fields.emplace(name, manager_->attach(source));
  for (const auto& [name, source] : ground_sources_) {
    if (is_coordinate_field(name)) fields.emplace(name, manager_->attach(source));
  }
  return fields;
}

// Gives the outputs what earlier jobs made of the slice's first steps.
void JobRun::replay(std::int64_t slice, std::int64_t steps, const SliceSinks& sinks) {
  const SavedWork& saved = *checkpoints_->saved();
  saved.for_each_snapshot(slice, steps, [&](const SavedItem& item, const auto& source) {
    const Grid grid = manager_->attach(source);
    const std::int64_t index = item.step / *job_.run.every - 1;
    for (const auto& sink : outputs_->snapshot_sinks(item.name, slice, index))
      grid.write_to(sink).get();
  });
  for (std::size_t i = 0; i < job_.receivers.size() && writes_files(job_); ++i)
    saved.for_each_row(slice, steps, job_.receivers[i].name, sinks.take_for(i));
  replay_records(slice, steps, sinks);
}

void JobRun::replay_records(std::int64_t slice, std::int64_t steps, const SliceSinks& sinks) {
  if (!writes_files(job_)) return;
  for (const std::string& name : names_.kept_records) {
    checkpoints_->saved()->for_each_value(slice, job_.run.first_step, steps, job_.record_every,
                                          name, sinks.take_for(name));
  }
}

RunWatch JobRun::watch_for(std::int64_t slice, const Fields& fields) {
  if ((!checkpoints_ && !host_) || !writes_files(job_)) return {};
  if (host_) host_->begin_slice(slice);
  const auto observers = std::make_shared<JointObserver>();
  observers->add(observer_);
  observers->add(host_);
  // The job outlives its runs, so nothing need own its checkpoints.
  if (checkpoints_) observers->add({std::shared_ptr<void>(), &*checkpoints_});
  RunWatch watch{observers};
  for (const std::string& name : state_fields_of(*stencil_)) watch.grids.push_back(fields.at(name));
  return watch;
}

RunSummary JobRun::step_slice(std::int64_t slice, const Fields& fields, std::int64_t first_step,
                              SliceSinks sinks) {
  if (checkpoints_ && writes_files(job_)) {
    const SliceSinks kept = checkpoints_->begin_slice(slice, fields, options_.receivers);
    sinks.snapshots.insert(sinks.snapshots.end(), kept.snapshots.begin(), kept.snapshots.end());
    sinks.takes.insert(sinks.takes.end(), kept.takes.begin(), kept.takes.end());
    sinks.records.insert(sinks.records.end(), kept.records.begin(), kept.records.end());
  }
  StencilOptions options = options_for(slice);
  for (Record& record : options.records) record.take = sinks.take_for(record.name);
  for (std::size_t i = 0; i < options.receivers.size(); ++i)
    options.receivers[i].take = sinks.take_for(i);

  const RunOptions& asked = job_.run;
  RunOptions run{.steps = asked.steps,
                 .first_step = first_step,
                 .epoch = asked.epoch,
                 .outputs = std::move(sinks.outputs),
                 .every = asked.every,
                 .snapshots = std::move(sinks.snapshots),
                 .discards_grids = true,
                 .on_start = std::exchange(has_stepped_, true) ? nullptr : asked.on_start,
                 // With checkpoints, it is their observer that obeys a request to stop.
                 .stop = checkpoints_ ? std::stop_token() : asked.stop,
                 .on_test = asked.on_test};
  if (asked.on_progress) {
    run.on_progress = [this, slice](double share) {
      job_.run.on_progress(
          (static_cast<double>(slice) + share * static_cast<double>(count_from(slice))) /
          static_cast<double>(inputs_.slice_count()));
    };
  }
  return run_bound(*manager_, stencil_->step_operator(options), fields, std::move(run),
                   watch_for(slice, fields))
      .get();
}

void JobRun::run_slice(std::int64_t slice, JobReport& report) {
  const std::optional<SavedSlice> saved =
      checkpoints_ ? checkpoints_->saved_slice(slice) : std::nullopt;
  const Fields fields = saved ? resumed_fields(*saved) : start_fields(slice);
  const std::int64_t first_step = saved ? saved->step : job_.run.first_step;
  SliceSinks sinks = outputs_->begin_slice(slice, fields);
  std::ranges::move(latest_takes(slice), std::back_inserter(sinks.records));

  RunSummary summary;
  if (saved) {
    replay(slice, first_step, sinks);
    summary.steps = first_step;
    if (stencil_->has_stop_test()) summary.converged = saved->converged;
    summary.caveat = saved->caveat;
  }
  if (job_.run.steps == 0 || (saved && checkpoints_->is_over(*saved))) {
    for (const RunOutput& output : sinks.outputs)
      output.grid.write_to(output.sink, checkpoints_ ? std::stop_token() : job_.run.stop).get();
  } else {
    summary = step_slice(slice, fields, first_step, std::move(sinks));
  }
  outputs_->end_slice(summary.steps);
  add_slice(report, summary, run_size(slice), first_step);
}

void JobRun::run_slices(JobReport& report) {
  if (checkpoints_) {
    const JobSubject subject{job_,     names_,          inputs_,  *stencil_,
                             options_, ground_sources_, *sources_};
    // Each of several ranks reads only its own band.
    std::optional<Shape> tile;
    if (job_.manager.ranks->count() == 1)
      tile = manager_->create_sized(run_size(), options_.type).tile();
    if (writes_files(job_)) checkpoints_->start(subject, input_oddities_, tile, outputs_->files());
    checkpoints_->join_ranks(subject);
    if (const std::optional<RunSummary> summary = checkpoints_->early_end()) {
      report.run = *summary;
      // A job that had finished reports its records again.
      if (summary->was_interrupted) return;
      for (const auto& [slice, reached] : checkpoints_->saved()->progress())
        replay_records(slice, reached.step, {.records = latest_takes(slice)});
      return;
    }
  }
  for (std::int64_t slice = 0; slice < inputs_.slice_count(); slice += batch_slices_) {
    run_slice(slice, report);
    if (report.run.was_interrupted) return;
  }
  // Readers learn now, and not after the commit, that no barrier will come.
  stop_sharing();
  pool_oddities(job_, *input_oddities_);
  pool_oddities(job_, outputs_->oddities());
  outputs_->finish();
  if (!writes_files(job_)) return;
  if (checkpoints_) checkpoints_->before_commit();
  outputs_->commit();
  if (checkpoints_) checkpoints_->after_commit();
  report.outputs = outputs_->report();
  for (const OutputReport& output : report.outputs)
    report.saturated_cells += output.saturated_cells;
  warn_of_results(report);
}

RunSummary JobRun::plan() {
  if (job_.run.steps == 0) throw UsageError("a copy has no plan. Give at least 1 step.");
  Fields fields;
  for (const Stencil::Field& field : stencil_->fields())
    fields.emplace(field.name, manager_->create_sized(run_size(), options_.type));
  RunOptions run = job_.run;
  run.discards_grids = true;
  RunSummary summary = run_bound(*manager_, stencil_->step_operator(options_), fields, run).get();
  // A job's forecast is for one slice.
  Forecast& forecast = summary.forecast;
  for (double* total : {&forecast.cells_computed, &forecast.bytes_up, &forecast.bytes_down})
    *total /= static_cast<double>(batch_slices_);
  return summary;
}

void JobRun::warn_of_results(const JobReport& report) const {
  const auto& warn = job_.manager.on_warning;
  if (const auto every = job_.run.every; every && report.run.steps % *every != 0) {
    warn(fmt::format("the last {} of the {} steps are in no snapshot.", report.run.steps % *every,
                     report.run.steps));
  }
  if (!stencil_ || input_oddities_->has_infinity) return;
  // Infinities soon meet one another, and leave only NaNs to show for it.
  const Oddities& result = outputs_->oddities();
  if (result.has_infinity ||
      (result.has_nan && !input_oddities_->has_nan && !mentions_nan(*stencil_, options_))) {
    warn(
        fmt::format("the result has {}, though the input had none. The steps may be unstable, or "
                    "overflow or divide by zero.",
                    result.has_infinity ? "infinities" : "NaNs"));
  }
}

JobReport JobRun::run() {
  JobReport report{.shape = inputs_.shape(),
                   .slices = inputs_.slice_count(),
                   .type = options_.type,
                   .shared_steps = inputs_.shared_steps(),
                   .planes = inputs_.size().planes};
  if (job_.run.only_plans) {
    report.run = plan();
  } else {
    run_slices(report);
  }
  // A job that had finished gives its warning again.
  if (!report.run.caveat.empty()) job_.manager.on_warning(report.run.caveat);
  if (checkpoints_) report.checkpoints = checkpoints_->report();
  report.statistics = manager_->end_job();
  report.records = latest_records_;
  if (outputs_ && !report.run.was_interrupted)
    report.statistics.bytes_written -= outputs_->previewed_bytes();
  // Checkpoints and readers may still hold its grids.
  if (!checkpoints_ && !job_.share && common_fields_.empty())
    spare_.offer(std::move(manager_),
                 {run_size().cells() / inputs_.shape().cols, inputs_.shape().cols});
  return report;
}

}  // namespace chunkrun
