#include "job/job_checkpoints.hpp"

#include <fmt/format.h>

#include <chunkrun/core/text.hpp>
#include <chunkrun/io/output_files.hpp>

#include "job/job_ranks.hpp"
#include "simulation/ground.hpp"

namespace chunkrun {
namespace {

const CheckpointOptions& checked_options(const Job& job,
                                         const std::vector<std::filesystem::path>& files_read) {
  std::vector<std::filesystem::path> files = files_read;
  const std::string folder = identity_of(job.checkpoints->folder) / "";
  for (const DatasetSpec& output : job.outputs) files.push_back(output.file);
  for (const std::filesystem::path& file : files) {
    if (file.empty() || !folder.starts_with((identity_of(file) / "").string())) continue;
    throw UsageError(
        fmt::format("cannot keep checkpoints in {}, which is an input or an output. Choose "
                    "another folder.",
                    quote(file.string())));
  }
  const CheckpointOptions& options = *job.checkpoints;
  if (job.run.steps == 0) throw UsageError("a copy has no checkpoints. Give at least 1 step.");
  if (options.folder.empty()) throw UsageError("checkpoints need the name of a folder.");
  const auto* steps = std::get_if<std::int64_t>(&options.every);
  if (steps != nullptr ? *steps < 1 : !(std::get<Seconds>(options.every).count() > 0))
    throw UsageError("the interval between checkpoints must be more than 0.");
  if (options.time_limit && !(options.time_limit->count() > 0))
    throw UsageError("the time limit must be more than 0.");
  return options;
}

std::optional<std::int64_t> check_interval(const JobSubject& subject) {
  if (!subject.stencil.has_stop_test()) return std::nullopt;
  return subject.stencil.step_operator(subject.options).rule->stop_test()->interval();
}

}  // namespace

JobCheckpoints::JobCheckpoints(const Job& job, const std::vector<Path>& files_read,
                               const Stopwatch& watch)
    : job_(job),
      options_(checked_options(job, files_read)),
      watch_(watch),
      folder_(writes_files(job) ? CheckpointFolder(options_.folder, job.manager.on_warning)
                                : CheckpointFolder(options_.folder)),
      claims_(options_.folder),
      schedule_(options_, options_.resume && folder_.has_checkpoint()),
      on_stop_(job.run.stop, [ranks = job.manager.ranks] { ranks->stop_source().request_stop(); }) {
  if (!writes_files(job)) return;
  std::vector<Path> files = files_read;
  files.insert(files.end(), job.other_outputs.begin(), job.other_outputs.end());
  for (const DatasetSpec& output : job.outputs) files.push_back(output.file);
  if (job.preview) files.push_back(*job.preview);
  for (const Path& file : files) {
    if (!folder_.owns(file)) continue;
    throw UsageError(
        fmt::format("{} is one of the checkpoint folder's own files, so it cannot be an input or "
                    "an output too. Choose another folder.",
                    quote(file.string())));
  }
  if (!folder_.has_checkpoint()) return;
  if (options_.resume) {
    saved_.emplace(folder_);
  } else if (job.if_exists == IfExists::refuse) {
    throw UsageError(fmt::format(
        "{} already holds a checkpoint. Resume from it, or ask to replace it and start again.",
        quote(folder_.path().string())));
  }
}

bool JobCheckpoints::may_replace(const Path& output) const {
  return saved_ && claims_.has_made(output);
}

void JobCheckpoints::refuse_if_foreign(const Fingerprint& fingerprint) const {
  const std::string folder = quote(folder_.path().string());
  if (const std::string clause = differences(saved_->manifest().fingerprint, fingerprint);
      !clause.empty()) {
    throw UsageError(fmt::format(
        "the checkpoint in {} is of a job with {}. Repeat that job, or choose another folder.",
        folder, clause));
  }
  std::int64_t step = 0;
  for (const auto& slice : saved_->progress()) step = std::max(step, slice.second.step);
  if (step <= job_.run.steps) return;
  throw UsageError(
      fmt::format("the checkpoint in {} is at step {}, which is past the last step, {}. Give at "
                  "least that many, or "
                  "choose another folder.",
                  folder, step, job_.run.steps));
}

void JobCheckpoints::start(const JobSubject& subject, const std::shared_ptr<Oddities>& oddities,
                           std::optional<Shape> tile, std::vector<ClaimedFile> outputs) try {
  // A job that resumes must know that the checkpoint is its own before it takes a step.
  fingerprint_.emplace(subject, oddities, saved_ ? std::nullopt : tile);
  const std::vector<std::string> fields = state_fields_of(subject.stencil);
  const GridSize grid = subject.inputs.size();
  const ElementType type = subject.options.type;
  outputs_ = std::move(outputs);
  snapshot_fields_ = subject.snapshot_fields();
  records_ = subject.names.kept_records;
  slice_count_ = subject.inputs.slice_count();
  check_every_ = check_interval(subject);
  // A slow disk's, until the first checkpoint has been timed.
  constexpr double bytes_per_second = 100e6;
  guessed_write_seconds_ = static_cast<double>(grid.cells()) / bytes_per_second *
                           static_cast<double>(size_of(type) * std::ssize(fields));

  if (saved_) {
    refuse_if_foreign(fingerprint_->whole());
    report_.was_finished = claims_.is_finished(outputs_summary(), outputs_);
    if (report_.was_finished) return;
    saved_->verify(grid, type, fields, job_.run.stop);
    report_resume();
  }
  Manifest base;
  if (saved_) base.parts = saved_->manifest().parts;
  folder_.sweep(folder_.has_checkpoint() && !saved_ ? INT64_MAX : base.next_part());
  claims_.begin(outputs_);
  const std::int64_t first_part = folder_.free_part(base.next_part());
  writer_.emplace(
      folder_, std::move(base), [this] { return fingerprint_->whole(); }, first_part, fields, type,
      grid.planes);
} catch (const Cancelled&) {
  was_stopped_in_checks_ = true;
}

void JobCheckpoints::join_ranks(const JobSubject& subject) {
  Ranks* const ranks = job_.manager.ranks.get();
  was_stopped_in_checks_ = ranks->any(was_stopped_in_checks_);
  report_.was_finished = ranks->any(report_.was_finished);
  const std::string manifest = ranks->broadcast(saved_ ? text_of(saved_->manifest()) : "");
  if (writes_files(job_)) return;
  check_every_ = check_interval(subject);
  if (manifest.empty()) return;
  if (!folder_.has_checkpoint() || text_of(saved_.emplace(folder_).manifest()) != manifest) {
    throw UsageError(
        fmt::format("{} does not hold rank 0's checkpoint. Keep checkpoints on a file system that "
                    "all nodes share.",
                    quote(folder_.path().string())));
  }
  saved_->trust(subject.inputs.size(), subject.options.type);
}

void JobCheckpoints::report_resume() {
  report_.resumed_at = saved_->manifest().step;
  double slices = 0;
  for (const auto& [slice, item] : saved_->progress()) {
    slices += is_over({item.step, item.converged})
                  ? 1
                  : static_cast<double>(item.step) / static_cast<double>(job_.run.steps);
  }
  if (options_.on_resume)
    options_.on_resume(*report_.resumed_at, slices / static_cast<double>(slice_count_));
}

std::optional<RunSummary> JobCheckpoints::early_end() const {
  if (was_stopped_in_checks_)
    return RunSummary{.steps = saved_ ? saved_->manifest().step : 0, .was_interrupted = true};
  if (!report_.was_finished) return std::nullopt;
  RunSummary summary;
  for (const auto& [slice, item] : saved_->progress()) {
    summary.steps = std::max(summary.steps, item.step);
    if (check_every_) summary.converged = summary.converged.value_or(true) && item.converged;
    if (!item.caveat.empty()) summary.caveat = item.caveat;
  }
  return summary;
}

std::optional<SavedSlice> JobCheckpoints::saved_slice(std::int64_t slice) const {
  return saved_ ? saved_->slice(slice) : std::nullopt;
}

// A stop test is also made at a job's last step. If it held only there, between two multiples of
// its interval, a longer job must go on.
bool JobCheckpoints::is_over(const SavedSlice& slice) const {
  return slice.step == job_.run.steps ||
         (slice.converged && check_every_ && slice.step % *check_every_ == 0);
}

SliceSinks JobCheckpoints::begin_slice(std::int64_t slice, const Fields& fields,
                                       const std::vector<Receivers>& receivers) {
  slice_ = slice;
  SliceSinks sinks;
  for (const std::string& name : snapshot_fields_) {
    sinks.snapshots.push_back({fields.at(name), [this, name, slice](std::int64_t index) {
                                 return writer_->add_snapshot(name, slice,
                                                              (index + 1) * *job_.run.every);
                               }});
  }
  for (std::size_t i = 0; i < receivers.size(); ++i) {
    sinks.takes.emplace_back(
        i, [this, i, slice, count = receivers[i].count()](std::int64_t step, const void* samples) {
          writer_->add_row(job_.receivers[i].name, slice, step + 1, samples, count);
        });
  }
  for (const std::string& name : records_) {
    sinks.records.push_back({name, [this, name, slice](std::int64_t steps_done, double value) {
                               writer_->add_value(name, slice, steps_done, value);
                             }});
  }
  return sinks;
}

// Not before the first barrier, so that a job that is refused loses nothing.
void JobCheckpoints::take_over_folder() {
  const std::lock_guard lock(abandon_mutex_);
  if (is_abandoned_) throw Cancelled();
  if (stepping_since_) return;
  stepping_since_ = watch_.seconds();
  claims_.mark_unfinished();
  if (saved_) return;
  claims_.forget_outputs();
  folder_.clear(job_.manager.on_warning);
}

std::int64_t JobCheckpoints::at_barrier(RunView& view) {
  take_over_folder();

  const CheckpointSchedule::Decision decision =
      schedule_.decide({.seconds = watch_.seconds(),
                        .steps = earlier_steps_ + view.steps_done(),
                        .is_asked_to_stop = job_.manager.ranks->stop_source().stop_requested(),
                        .is_writing = writer_->is_writing(),
                        .write_seconds = writer_->last_seconds().value_or(guessed_write_seconds_)});
  if (decision.saves) writer_->save(view, slice_);
  return decision.most_steps;
}

void JobCheckpoints::at_end(RunView& view) {
  last_step_ = view.steps_done();
  earlier_steps_ += last_step_;
  if (slice_count_ == 1) {
    writer_->save(view, slice_);
  } else {
    writer_->add_slice(view, slice_);
  }
}

void JobCheckpoints::note_compiling(double seconds) {
  const std::lock_guard lock(abandon_mutex_);
  const double earlier = std::exchange(compile_seconds_, seconds);
  if (stepping_since_) *stepping_since_ += seconds > earlier ? seconds - earlier : seconds;
}

// Work is measured in time, since the manager's thread passes barriers ahead of the devices.
bool JobCheckpoints::abandon() {
  const std::lock_guard lock(abandon_mutex_);
  if (stepping_since_) {
    if (watch_.seconds() - *stepping_since_ >= 1) return false;
    writer_->discard_drafts();
  }
  return is_abandoned_ = true;
}

void JobCheckpoints::before_commit() {
  writer_->save_parts(slice_, last_step_);
  claims_.mark_unfinished();
  claims_.claim(outputs_);
}

void JobCheckpoints::after_commit() const {
  claims_.mark_finished(outputs_summary(), outputs_);
}

std::string JobCheckpoints::outputs_summary() const {
  std::string text = fmt::format("steps {}\ntype {}\ncodec {} at level {}\n", job_.run.steps,
                                 job_.output_type ? name_of(*job_.output_type) : "own",
                                 static_cast<int>(job_.compression.codec), job_.compression.level);
  for (const DatasetSpec& output : job_.outputs) {
    text += fmt::format("output {}={}:{}\n", printable(output.field),
                        printable(output.file.filename().string()), printable(output.dataset));
  }
  for (const DatasetSpec& output : job_.outputs) {
    if (job_.output_types.contains(output.field))
      text +=
          fmt::format("type of {} {}\n", output.field, name_of(job_.output_types.at(output.field)));
    if (const auto nodata = asked_nodata(job_, output.field))
      text += fmt::format("nodata of {} {}\n", output.field, *nodata);
  }
  // The first release wrote HDF5 under any name, and has no such line.
  for (const DatasetSpec& output : job_.outputs) {
    if (const Format format = format_for(output.file, job_.format); format != Format::hdf5)
      text += fmt::format("format of {} {}\n", printable(output.field), name_of(format));
  }
  for (const ClaimedFile& file : outputs_)
    text += fmt::format("file {}\n", printable(file.target.string()));
  return text;
}

CheckpointReport JobCheckpoints::report() const {
  CheckpointReport report = report_;
  report.was_asked_to_stop = job_.manager.ranks->stop_source().stop_requested();
  if (writer_) {
    report.written = writer_->report().written;
    report.seconds = writer_->report().seconds;
  }
  return report;
}

}  // namespace chunkrun
