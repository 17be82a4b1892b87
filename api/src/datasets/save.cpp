#include <chunkrun/api/datasets.hpp>
#include <chunkrun/api/save.hpp>
#include <chunkrun/core/warnings.hpp>
#include <chunkrun/io/output_files.hpp>

#include "datasets/output_spec.hpp"

namespace chunkrun {

OutputReport report_on(const DatasetSpec& spec, const OutputDataset& dataset, const Warn& warn) {
  for (const std::string& warning : storage_warnings(dataset, spec.field)) warn(warning);
  return {spec, dataset.type(), dataset.nodata(), dataset.saturated_cells()};
}

struct GridWriter::State {
  SaveOptions options;
  OutputFiles files;
  std::vector<std::pair<DatasetSpec, std::shared_ptr<OutputDataset>>> datasets;
  bool is_on_other_rank = false;
};

GridWriter::GridWriter(SaveOptions options) {
  options.on_warning = once_each(std::move(options.on_warning));
  state_ = std::make_unique<State>(State{options, OutputFiles(options.history)});
}

GridWriter::~GridWriter() = default;

void GridWriter::add(const DatasetSpec& spec, const Grid& grid, StoredAs stored) {
  stored.type = stored.type.value_or(grid.type());
  if (!stored.metadata) stored.metadata = metadata_of(grid);
  grid.write_to(sink_for(spec, stored), state_->options.stop).get();
  state_->is_on_other_rank = !state_->datasets.back().second->has_begun();
}

std::shared_ptr<TileSink> GridWriter::sink_for(DatasetSpec spec, const StoredAs& stored) {
  const SaveOptions& options = state_->options;
  check_as_output(spec);
  if (spec.cells) throw UsageError("a GridWriter writes only files.");
  if (stored.nodata && !stored.type) throw UsageError("a nodata value needs a type.");
  if (spec.field.empty()) spec.field = "u";
  if (spec.dataset.empty()) spec.dataset = "/" + spec.field;
  for (const std::string& warning :
       output_warnings(spec.file, stored.type.value_or(ElementType::float32)))
    options.on_warning(warning);
  OutputOptions output{stored.type, options.compression, stored.metadata.value_or(Metadata{})};
  output.nodata = stored.nodata;
  // Metadata that was read from a slice may have axes of one place before the grid's.
  output.leading_sides.assign(std::max<std::size_t>(output.metadata.dimensions.size(), 2) - 2, 1);
  const auto dataset =
      state_->files.open(spec.file, options.if_exists).add(spec.dataset, std::move(output));
  state_->datasets.emplace_back(std::move(spec), dataset);
  return dataset->slice();
}

std::vector<OutputReport> GridWriter::commit() {
  std::vector<OutputReport> reports;
  if (state_->is_on_other_rank) return reports;
  state_->files.commit();
  for (const auto& [spec, dataset] : state_->datasets)
    reports.push_back(report_on(spec, *dataset, state_->options.on_warning));
  return reports;
}

std::vector<OutputReport> save(const std::filesystem::path& file, const Fields& fields,
                               const SaveOptions& options) {
  if (fields.empty()) throw UsageError("there is no grid to save.");
  GridWriter writer(options);
  for (const auto& [name, grid] : fields) writer.add({name, file}, grid);
  return writer.commit();
}

}  // namespace chunkrun
