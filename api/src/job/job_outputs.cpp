#include "job/job_outputs.hpp"

#include <fmt/format.h>

#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/io/array_output.hpp>
#include <chunkrun/io/stacks.hpp>
#include <chunkrun/io/volumes.hpp>

#include "datasets/caller_cells.hpp"
#include "datasets/output_spec.hpp"
#include "datasets/ranks_team.hpp"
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
      size_(inputs.size()),
      type_(type),
      is_own_(std::move(is_own)),
      read_(read),
      slice_count_(inputs.slice_count()),
      may_stop_early_(job.stencil && job.stencil->has_stop_test()),
      files_(job.history, job.format, job.manager.on_warning) {
  for (const DatasetSpec& output : names.outputs) {
    if (!output.cells) refuse_if_input(output.file, read);
    add(output, contains(names.records, output.field), inputs);
  }
  std::vector<fs::path> others = job.other_outputs;
  if (job.preview) others.push_back(*job.preview);
  require_apart(others, files_, read);
  if (job.preview) add_preview(names.previewed, inputs);
}

std::vector<ClaimedFile> JobOutputs::files() const {
  std::vector<ClaimedFile> all;
  for (const auto& [identity, file] : files_.all()) {
    if (file) all.push_back({identity, file->draft_path()});
  }
  if (preview_) all.push_back({identity_of(*job_.preview), preview_->draft_path()});
  return all;
}

IfExists JobOutputs::if_exists(const fs::path& path) const {
  return is_own_(identity_of(path)) ? IfExists::replace : job_.if_exists;
}

Shape JobOutputs::rows_of(const Saved& saved, std::int64_t steps) const {
  if (saved.receivers)
    return {steps, receivers_for(job_.receivers[*saved.receivers], size_).count()};
  return {record_steps(job_, steps).count, 1};
}

OutputOptions JobOutputs::options_for_record(const std::string& name,
                                             const JobInputs& inputs) const {
  OutputOptions options{
      .type = job_.output_types.contains(name) ? job_.output_types.at(name) : ElementType::float64,
      .compression = job_.compression,
      .metadata = record_metadata(job_, inputs, name),
      .leading_sides = inputs.leading_sides(),
      .is_on_one_rank = true,
      .is_series = true};
  if (job_.output_nodata.contains(name)) options.nodata = job_.output_nodata.at(name);
  if (may_stop_early_) options.growing_axis = options.leading_sides.size();
  return options;
}

OutputOptions JobOutputs::options_for_cells(const Saved& saved, const JobInputs& inputs) const {
  const std::string& name = saved.spec.field;
  OutputOptions options{.type = asked_type(job_, name).value_or(inputs.natural_type(saved.field)),
                        .compression = job_.compression,
                        .metadata = field_metadata(job_, inputs, saved.field),
                        .leading_sides = inputs.leading_sides(),
                        .nodata = asked_nodata(job_, name),
                        .has_default_fill = inputs.copies_stored_numbers(saved.field) &&
                                            inputs.by_field().at(saved.field).has_default_fill(),
                        .is_on_one_rank = saved.has_rows(),
                        .is_volume = size_.planes && !saved.receivers};
  if (options.is_volume) options.leading_sides.push_back(size_.planes.value());
  if (saved.receivers) {
    options.metadata =
        trace_metadata(std::move(options.metadata), name,
                       receivers_for(job_.receivers[*saved.receivers], size_), job_.run.steps);
    if (may_stop_early_) options.growing_axis = options.leading_sides.size();
  } else if (const std::optional<std::int64_t> every = job_.run.every) {
    add_step_axis(options.metadata, *every, job_.run.steps / *every);
    options.leading_sides.insert(options.leading_sides.begin(), job_.run.steps / *every);
    if (may_stop_early_) options.growing_axis = 0;
  }
  return options;
}

void JobOutputs::add(const DatasetSpec& output, bool is_record, const JobInputs& inputs) {
  Saved saved{output.field};
  for (std::size_t i = 0; i < job_.receivers.size(); ++i) {
    if (job_.receivers[i].name == output.field) saved = {job_.receivers[i].field, i};
  }
  saved.spec = output;
  saved.is_record = is_record;
  if (output.cells) return add_in_memory(std::move(saved), inputs);
  OutputFile* const file =
      files_.open(output.file, if_exists(output.file), team_of(job_.manager.ranks));
  if (file == nullptr || (saved.has_rows() && !writes_files(job_)))
    return saved_.push_back(std::move(saved));
  OutputOptions options =
      is_record ? options_for_record(output.field, inputs) : options_for_cells(saved, inputs);
  warn_of_output(output.file, options, job_.manager.on_warning);

  const auto input = inputs.by_field().find(output.field);
  // The root of a Zarr store may itself be the array.
  const bool has_name = input != inputs.by_field().end() && input->second.dataset() != "/";
  const std::string default_dataset =
      has_name ? input->second.dataset() : fmt::format("/{}", output.field);
  if (output.dataset.empty()) saved.spec.dataset = default_dataset;
  saved.dataset = file->add(saved.spec.dataset, std::move(options));
  saved_.push_back(std::move(saved));
}

void JobOutputs::add_in_memory(Saved saved, const JobInputs& inputs) {
  const std::string& name = saved.spec.field;
  if (job_.checkpoints)
    throw UsageError(fmt::format("with checkpoints, the output {} must be a file.", quote(name)));
  if (const ArrayFor& array_for = saved.spec.cells->array_for; !array_for) {
    check_in_memory(saved);
  } else if (writes_files(job_)) {
    saved.dataset = array_output(
        apart_from(read_, array_for), name,
        saved.has_rows() ? rows_of(saved, job_.run.steps) : size_.shape,
        saved.is_record ? options_for_record(name, inputs) : options_for_cells(saved, inputs));
    const ElementType type = saved.dataset->type();
    if (const auto asked = saved.is_record ? std::nullopt : asked_type(job_, name);
        asked && *asked != type) {
      throw UsageError(fmt::format("the output {} is to be {}, but its array is {}.", quote(name),
                                   name_of(*asked), name_of(type)));
    }
  }
  saved_.push_back(std::move(saved));
}

void JobOutputs::check_in_memory(const Saved& saved) const {
  const std::string name = quote(saved.spec.field);
  if (job_.output_types.contains(saved.spec.field) || job_.output_nodata.contains(saved.spec.field))
    throw UsageError(
        fmt::format("the output {} is not a file, so it has no type or nodata to set.", name));
  const std::int64_t in_slice =
      saved.has_rows() ? rows_of(saved, job_.run.steps).cells()
                       : (job_.run.every ? job_.run.steps / *job_.run.every : 1) * size_.cells();
  check_room(saved.spec, in_slice * slice_count_, job_.inputs);
}

void JobOutputs::add_preview(const std::string& field, const JobInputs& inputs) {
  previewed_ = field;
  if (!writes_files(job_)) return;
  preview_ = std::make_shared<Preview>(
      *job_.preview, if_exists(*job_.preview),
      preview_options_for(field, field_metadata(job_, inputs, field),
                          inputs.is_empty() ? std::nullopt : inputs.placed().ground().cell_sizes));
}

std::shared_ptr<TileSink> JobOutputs::sink_of(const Saved& saved, std::int64_t slice) const {
  if (!writes_files(job_) && !saved.dataset) return nullptr;
  const bool is_volume = size_.planes && !saved.has_rows();
  const auto sink_for = [&saved,
                         first = is_volume ? slice * *size_.planes : slice](std::int64_t later) {
    return saved.dataset ? saved.dataset->slice(first + later)
                         : saved.spec.cells->sink_for(first + later);
  };
  if (is_volume) return watched(sink_by_planes(sink_for), oddities_);
  return watched(slice_rows_ > 0 ? unstacking_sink(sink_for, slice_rows_) : sink_for(0), oddities_);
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

std::shared_ptr<RowWriter> JobOutputs::begin_rows(const Saved& saved, std::int64_t slice) {
  return row_writers_.emplace_back(
      std::make_shared<RowWriter>(sink_of(saved, slice), rows_of(saved, job_.run.steps),
                                  saved.is_record ? ElementType::float64 : type_));
}

SliceSinks JobOutputs::begin_slice(std::int64_t slice, const Fields& fields) {
  SliceSinks sinks;
  for (const Saved& saved : saved_) {
    if (saved.has_rows() && !writes_files(job_)) continue;
    if (saved.is_record) {
      const auto writer = begin_rows(saved, slice);
      sinks.records.push_back({saved.field, [writer](std::int64_t /*steps_done*/, double value) {
                                 writer->add(&value);
                               }});
    } else if (saved.receivers) {
      const auto writer = begin_rows(saved, slice);
      sinks.takes.emplace_back(
          *saved.receivers,
          [writer](std::int64_t /*step*/, const void* samples) { writer->add(samples); });
    } else if (job_.run.every) {
      sinks.snapshots.push_back({fields.at(saved.field), [this, &saved, slice](std::int64_t index) {
                                   return sink_of(saved, index * slice_count_ + slice);
                                 }});
    } else {
      sinks.outputs.push_back({fields.at(saved.field), sink_of(saved, slice)});
    }
  }
  if (!job_.preview || slice > 0) return sinks;
  const Grid& grid = fields.at(previewed_);
  std::shared_ptr<TileSink> sink = preview_ ? watched(preview_, oddities_) : nullptr;
  if (slice_rows_ > 0)
    sink = unstacking_sink([sink](std::int64_t index) { return index == 0 ? sink : nullptr; },
                           slice_rows_);
  if (sink && size_.planes)
    sink = sink_by_planes([sink, middle = *size_.planes / 2](std::int64_t plane) {
      return plane == middle ? sink : nullptr;
    });
  sinks.outputs.push_back({grid, sink});
  previewed_bytes_ = grid.size().cells() * size_of(grid.type());
  return sinks;
}

void JobOutputs::end_slice(std::int64_t steps) {
  for (const auto& writer : std::exchange(row_writers_, {})) writer->flush();
  most_steps_ = std::max(most_steps_, steps);
}

void JobOutputs::finish() {
  for (const Saved& saved : saved_) {
    if (saved.dataset && may_stop_early_ && (saved.has_rows() || job_.run.every))
      saved.dataset->truncate(saved.has_rows() ? rows_of(saved, most_steps_).rows
                                               : most_steps_ / *job_.run.every);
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
    if (saved.dataset)
      all.push_back(report_on(saved.spec, *saved.dataset, job_.manager.on_warning));
  }
  return all;
}

}  // namespace chunkrun
