#include "job/job_outputs.hpp"

#include <fmt/format.h>

#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <set>

#include "job/job_metadata.hpp"
#include "job/job_ranks.hpp"

namespace chunkrun {

namespace fs = std::filesystem;

std::vector<fs::path> files_read(const Job& job, const JobInputs& inputs,
                                 const JobSources* sources) {
  std::vector<fs::path> files;
  const auto add = [&](const std::vector<fs::path>& more) {
    files.insert(files.end(), more.begin(), more.end());
  };
  if (sources != nullptr) add(sources->reader().files());
  if (job.stencil) files.push_back(job.stencil->file());
  for (const auto& input : inputs.by_field()) add(input.second.files());
  return files;
}

JobOutputs::JobOutputs(const Job& job, const JobFields& names, const JobInputs& inputs,
                       const std::vector<fs::path>& read, ElementType type, PathTest is_own)
    : job_(job),
      type_(type),
      is_own_(std::move(is_own)),
      slice_count_(inputs.slice_count()),
      may_stop_early_(job.stencil && job.stencil->has_stop_test()),
      files_(job.history) {
  for (const DatasetSpec& output : names.outputs) {
    refuse_if_input(output.file, read);
    add(output, inputs);
  }
  std::vector<fs::path> others = job.other_outputs;
  if (job.preview) others.push_back(*job.preview);
  std::set<fs::path> seen;
  for (const auto& file : files_.all()) seen.insert(file.first);
  for (const fs::path& other : others) {
    refuse_if_input(other, read);
    if (!seen.insert(identity_of(other)).second)
      throw UsageError(fmt::format("{} cannot be both a preview or trace and another output.",
                                   quote(other.string())));
  }
  if (job.preview) add_preview(names.previewed, inputs);
}

std::vector<OutputFile> JobOutputs::files() const {
  std::vector<OutputFile> all;
  for (const auto& [identity, file] : files_.all()) all.push_back({identity, file.draft_path()});
  if (preview_) all.push_back({identity_of(*job_.preview), preview_->draft_path()});
  return all;
}

IfExists JobOutputs::if_exists(const fs::path& path) const {
  return is_own_(identity_of(path)) ? IfExists::replace : job_.if_exists;
}

void JobOutputs::add(const DatasetSpec& output, const JobInputs& inputs) {
  Saved saved{output.field};
  for (std::size_t i = 0; i < job_.receivers.size(); ++i) {
    if (job_.receivers[i].name == output.field) saved = {job_.receivers[i].field, i};
  }
  if (!writes_files(job_)) return saved_.push_back(std::move(saved));
  OutputOptions options{
      .type = asked_type(job_, output.field).value_or(inputs.natural_type(saved.field)),
      .compression = job_.compression,
      .metadata = field_metadata(job_, inputs, saved.field),
      .leading_sides = inputs.leading_sides(),
      .nodata = asked_nodata(job_, output.field),
      .has_default_fill = inputs.copies_stored_numbers(saved.field) &&
                          inputs.by_field().at(saved.field).has_default_fill()};
  for (const std::string& warning : output_warnings(output.file, *options.type))
    job_.manager.on_warning(warning);
  if (const std::vector<std::string>& lost = options.metadata.left_out; !lost.empty()) {
    job_.manager.on_warning(fmt::format(
        "the outputs lack the coordinates {}, which cannot be read, or do not fit the grid's axes.",
        quote_all(lost)));
  }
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

  const auto input = inputs.by_field().find(output.field);
  const std::string default_dataset =
      input == inputs.by_field().end() ? fmt::format("/{}", output.field) : input->second.dataset();
  saved.spec = output;
  if (output.dataset.empty()) saved.spec.dataset = default_dataset;
  saved.dataset =
      files_.open(output.file, if_exists(output.file)).add(saved.spec.dataset, std::move(options));
  saved_.push_back(std::move(saved));
}

void JobOutputs::add_preview(const std::string& field, const JobInputs& inputs) {
  previewed_ = field;
  if (!writes_files(job_)) return;
  preview_ =
      std::make_shared<Preview>(*job_.preview, if_exists(*job_.preview),
                                preview_options_for(field, field_metadata(job_, inputs, field),
                                                    inputs.placed().ground().cell_sizes));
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

void JobOutputs::finish() {
  for (const Saved& saved : saved_) {
    if (may_stop_early_ && (saved.receivers || job_.run.every))
      saved.dataset->truncate(saved.receivers ? most_steps_ : most_steps_ / *job_.run.every);
  }
  files_.finish();
  if (preview_) preview_->finish();
}

void JobOutputs::commit() {
  files_.commit();
  if (preview_) preview_->commit();
}

std::vector<OutputReport> JobOutputs::report() const {
  std::vector<OutputReport> all;
  for (const Saved& saved : saved_) {
    const OutputDataset& dataset = *saved.dataset;
    all.push_back({saved.spec, dataset.type(), dataset.nodata(), dataset.saturated_cells()});
    for (const std::string& warning : storage_warnings(dataset, saved.spec.field))
      job_.manager.on_warning(warning);
  }
  return all;
}

}  // namespace chunkrun
