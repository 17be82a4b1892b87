#include "job_outputs.hpp"

#include <fmt/core.h>

#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <set>

#include "job_metadata.hpp"
#include "job_ranks.hpp"

namespace chunkrun {
namespace {

namespace fs = std::filesystem;

// One name for a file that may not exist yet, however its path is spelt.
fs::path identity_of(const fs::path& file) {
  std::error_code error;
  const fs::path canonical = fs::weakly_canonical(fs::absolute(file, error), error);
  return error ? file : canonical;
}

void refuse_if_input(const fs::path& output, const Job& job, const JobInputs& inputs) {
  for (const fs::path& file : files_read(job, inputs)) {
    std::error_code error;
    if (!fs::equivalent(output, file, error)) continue;
    throw UsageError(fmt::format(
        "the output {} is also an input, and inputs are never modified. Choose another name.",
        quote(output.string())));
  }
}

}  // namespace

std::vector<fs::path> files_read(const Job& job, const JobInputs& inputs) {
  std::vector<fs::path> files;
  for (const SourceSpec& source : job.sources) {
    if (const std::optional<DatasetSpec> series = series_file(source))
      files.push_back(series->file);
  }
  if (job.stencil) files.push_back(job.stencil->file());
  for (const auto& input : inputs.by_field())
    files.insert(files.end(), input.second.files().begin(), input.second.files().end());
  return files;
}

JobOutputs::JobOutputs(const Job& job, const JobFields& names, const JobInputs& inputs,
                       ElementType type, PathTest is_own)
    : job_(job),
      type_(type),
      is_own_(std::move(is_own)),
      slice_count_(inputs.slice_count()),
      may_stop_early_(job.stencil && job.stencil->has_stop_test()) {
  for (const DatasetSpec& output : names.outputs) add(output, inputs);
  std::vector<fs::path> others = job.other_outputs;
  if (job.preview) others.push_back(*job.preview);
  std::set<fs::path> seen;
  for (const fs::path& other : others) {
    refuse_if_input(other, job, inputs);
    if (files_.contains(identity_of(other)) || !seen.insert(identity_of(other)).second)
      throw UsageError(fmt::format("{} cannot be both a preview or trace and another output.",
                                   quote(other.string())));
  }
  if (job.preview) add_preview(names.previewed, inputs);
}

std::vector<fs::path> JobOutputs::files() const {
  std::vector<fs::path> paths;
  for (const auto& file : files_) paths.push_back(file.first);
  if (job_.preview) paths.push_back(identity_of(*job_.preview));
  return paths;
}

IfExists JobOutputs::if_exists(const fs::path& path) const {
  return is_own_(identity_of(path)) ? IfExists::replace : job_.if_exists;
}

Hdf5Output& JobOutputs::file_for(const fs::path& path) {
  const Hdf5Output opened(path, if_exists(path));
  const auto [entry, is_new] = files_.try_emplace(identity_of(opened.target()), opened);
  if (is_new && !job_.history.empty()) entry->second.add_history(job_.history);
  return entry->second;
}

void JobOutputs::add(const DatasetSpec& output, const JobInputs& inputs) {
  refuse_if_input(output.file, job_, inputs);
  Saved saved{output.field};
  for (std::size_t i = 0; i < job_.receivers.size(); ++i) {
    if (job_.receivers[i].name == output.field) saved = {job_.receivers[i].field, i};
  }
  if (!writes_files(job_)) return saved_.push_back(std::move(saved));
  OutputOptions options{
      .type = job_.output_type ? job_.output_type : declared_type(job_, saved.field),
      .compression = job_.compression,
      .metadata = field_metadata(job_, inputs, saved.field),
      .leading_sides = inputs.leading_sides()};
  if (saved.receivers) {
    options.metadata = trace_metadata(
        std::move(options.metadata), output.field,
        receivers_for(job_.receivers[*saved.receivers], inputs.shape()), job_.run.steps);
    if (may_stop_early_) options.growing_axis = options.leading_sides.size();
  } else if (const std::optional<std::int64_t> every = job_.run.every) {
    add_step_axis(options.metadata, *every, job_.run.steps / *every);
    options.leading_sides.insert(options.leading_sides.begin(), job_.run.steps / *every);
    if (may_stop_early_) options.growing_axis = 0;
  }
  if (options.growing_axis && !options.type) options.type = type_;
  const auto input = inputs.by_field().find(output.field);
  const std::string default_dataset =
      input == inputs.by_field().end() ? fmt::format("/{}", output.field) : input->second.dataset();
  saved.dataset =
      file_for(output.file)
          .add(output.dataset.empty() ? default_dataset : output.dataset, std::move(options));
  saved_.push_back(std::move(saved));
}

void JobOutputs::add_preview(const std::string& field, const JobInputs& inputs) {
  previewed_ = field;
  if (!writes_files(job_)) return;
  preview_ = std::make_shared<Preview>(
      *job_.preview, if_exists(*job_.preview),
      preview_options_for(field, field_metadata(job_, inputs, field), inputs.cell_sizes()));
}

std::shared_ptr<TileSink> JobOutputs::sink_of(const Saved& saved, std::int64_t slice) const {
  return saved.dataset ? watched(saved.dataset->slice(slice), oddities_) : nullptr;
}

std::vector<std::shared_ptr<TileSink>> JobOutputs::snapshot_sinks(const std::string& field,
                                                                  std::int64_t slice,
                                                                  std::int64_t index) const {
  std::vector<std::shared_ptr<TileSink>> sinks;
  for (const Saved& saved : saved_) {
    if (!saved.receivers && saved.field == field)
      sinks.push_back(sink_of(saved, index * slice_count_ + slice));
  }
  return sinks;
}

void JobOutputs::begin_slice(std::int64_t slice, const Fields& fields, RunOptions& run,
                             StencilOptions& options) {
  std::vector<std::vector<std::shared_ptr<RowWriter>>> writers(options.receivers.size());
  for (const Saved& saved : saved_) {
    if (saved.receivers) {
      if (!saved.dataset) continue;
      const Shape most{job_.run.steps, options.receivers[*saved.receivers].count()};
      writers[*saved.receivers].push_back(row_writers_.emplace_back(
          std::make_shared<RowWriter>(sink_of(saved, slice), most, type_)));
    } else if (job_.run.every) {
      run.snapshots.push_back({fields.at(saved.field), [this, &saved, slice](std::int64_t index) {
                                 return sink_of(saved, index * slice_count_ + slice);
                               }});
    } else {
      run.outputs.push_back({fields.at(saved.field), sink_of(saved, slice)});
    }
  }
  for (std::size_t i = 0; i < writers.size(); ++i) {
    options.receivers[i].take = [own = writers[i]](std::int64_t /*step*/, const void* samples) {
      for (const auto& writer : own) writer->add(samples);
    };
  }
  if (!job_.preview || slice > 0) return;
  const Grid& grid = fields.at(previewed_);
  run.outputs.push_back({grid, preview_ ? watched(preview_, oddities_) : nullptr});
  previewed_bytes_ = grid.shape().cells() * size_of(grid.type());
}

void JobOutputs::end_slice(std::int64_t steps) {
  for (const auto& writer : std::exchange(row_writers_, {})) writer->flush();
  most_steps_ = std::max(most_steps_, steps);
}

void JobOutputs::commit() {
  for (const Saved& saved : saved_) {
    if (may_stop_early_ && (saved.receivers || job_.run.every))
      saved.dataset->truncate(saved.receivers ? most_steps_ : most_steps_ / *job_.run.every);
  }
  for (auto& file : files_) file.second.finish();
  for (auto& file : files_) file.second.commit();
  if (preview_) preview_->commit();
}

std::int64_t JobOutputs::saturated_cells() const {
  std::int64_t count = 0;
  for (const Saved& saved : saved_) count += saved.dataset->saturated_cells();
  return count;
}

}  // namespace chunkrun
