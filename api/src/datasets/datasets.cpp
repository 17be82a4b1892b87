#include <fmt/format.h>

#include <chunkrun/core/text.hpp>
#include <chunkrun/io/attribute_values.hpp>

#include "datasets/read_inputs.hpp"

namespace chunkrun {
namespace {

// A dataset picks one grid or series, and a group picks those in it.
void keep_chosen(const DatasetSpec& spec, FileInfo& info) {
  std::vector<std::string> names;
  const std::string group = spec.dataset.ends_with('/') ? spec.dataset : spec.dataset + "/";
  for (std::vector<GridInfo>* list : {&info.grids, &info.series}) {
    for (const GridInfo& each : *list) names.push_back(each.dataset);
    std::erase_if(*list, [&](const GridInfo& each) {
      return each.dataset != spec.dataset && !each.dataset.starts_with(group);
    });
  }
  if (!info.grids.empty() || !info.series.empty()) return;
  throw UsageError(fmt::format("{} has no grid {}. Leave the dataset out to list them all.{}{}",
                               quote(spec.file.string()), quote(spec.dataset),
                               suggestion(spec.dataset, names),
                               info.warnings.empty() ? "" : " Note: " + info.warnings.front()));
}

FileInfo info_of(const JobStatus& status) {
  FileInfo info{.format = fmt::format("a running job, at step {}", status.step),
                .step = status.step};
  for (const std::string& field : status.fields) {
    info.grids.push_back({.dataset = fmt::format("/{}", field),
                          .sides = status.size().sides(),
                          .dimensions = std::vector<std::string>(status.size().sides().size()),
                          .type = status.type,
                          .codec = "none"});
  }
  return info;
}

}  // namespace

FileInfo list_datasets(const DatasetSpec& spec) {
  if (spec.cells) throw UsageError("only a file or a running job has a list of datasets.");
  if (!spec.slice.empty()) {
    throw UsageError(fmt::format("a list describes whole datasets. Leave out the slice {}.",
                                 quote(spec.slice.text())));
  }
  FileInfo info = spec.shared_job ? info_of(status_of(*spec.shared_job)) : describe_file(spec.file);
  if (!spec.dataset.empty()) keep_chosen(spec, info);
  return info;
}

DatasetInfo describe_dataset(const DatasetSpec& spec, const ReadOptions& options) {
  return ReadInputs({spec}, options, 1).infos.front();
}

Metadata read_metadata(const DatasetSpec& spec, const ReadOptions& options) {
  return ReadInputs({spec}, options, 1).inputs.front().metadata();
}

Grid attach(ChunkManager& manager, const DatasetSpec& spec, const ReadOptions& options) {
  DatasetSpec named = spec;
  if (named.field.empty()) named.field = "u";
  return attach_fields(manager, {named}, options).at(named.field);
}

Fields attach_fields(ChunkManager& manager, const std::vector<DatasetSpec>& specs,
                     const ReadOptions& options) {
  ReadOptions settled = options;
  if (!settled.host_memory) settled.host_memory = manager.options().host_memory;
  if (!settled.on_warning) settled.on_warning = manager.options().on_warning;
  if (!settled.scratch) settled.scratch = manager.options().scratch;
  const ReadInputs read(specs, settled, std::max<std::int64_t>(1, std::ssize(specs)),
                        ReadInputs::Takes::grids);
  const bool are_volumes =
      options.as_volume ||
      std::ranges::any_of(read.inputs, [](const auto& input) { return input.slice_count() > 1; });
  Fields fields;
  for (std::size_t i = 0; i < specs.size(); ++i) {
    if (specs[i].field.empty() || fields.contains(specs[i].field))
      throw UsageError(fmt::format("{} needs a field's name of its own, as in NAME=FILE.",
                                   read.inputs[i].label()));
    fields.emplace(specs[i].field,
                   manager.attach(grid_source(read.inputs[i], read.type, are_volumes)));
  }
  return fields;
}

Metadata metadata_of(const Grid& grid) {
  if (!grid.provenance()) return {};
  Metadata metadata = grid.provenance()->input.metadata();
  // A run may have changed the cells since.
  erase_stored_meaning(metadata.attributes);
  erase_foreign_encoding(metadata.attributes);
  erase_foreign_encoding(metadata.file_attributes);
  if (!grid.provenance()->has_its_values)
    std::erase_if(metadata.attributes, std::not_fn(gives_place));
  if (metadata.dimensions.size() == 2 || grid.size().planes) return metadata;
  Metadata flat{.dimensions = std::vector<Dimension>(2),
                .attributes = metadata.attributes,
                .file_attributes = metadata.file_attributes};
  std::erase_if(flat.attributes, gives_place);
  return with_grid_of(std::move(flat), metadata);
}

}  // namespace chunkrun
