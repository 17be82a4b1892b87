#include <fmt/format.h>

#include <chunkrun/api/datasets.hpp>
#include <chunkrun/api/save.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/core/warnings.hpp>
#include <chunkrun/io/output_files.hpp>
#include <chunkrun/io/volumes.hpp>
#include <chunkrun/paging/grid_facts.hpp>
#include <set>

#include "datasets/caller_cells.hpp"
#include "datasets/output_spec.hpp"
#include "datasets/ranks_team.hpp"

namespace chunkrun {

void check_room(const DatasetSpec& spec, std::int64_t count,
                const std::vector<DatasetSpec>& inputs) {
  const CallerCells& cells = *spec.cells;
  const std::string name = quote(spec.field);
  if (cells.room && *cells.room != count) {
    throw UsageError(fmt::format("the output {} has {} cells, but was given room for {}.", name,
                                 count, *cells.room));
  }
  for (const DatasetSpec& input : inputs) {
    const auto other = input.cells ? input.cells->array : std::span<const std::byte>();
    if (std::less()(other.data(), std::to_address(cells.array.end())) &&
        std::less()(cells.array.data(), std::to_address(other.end())))
      throw UsageError(
          fmt::format("the output {} overlaps an input, and inputs are never modified.", name));
  }
}

ArrayFor apart_from(std::vector<std::filesystem::path> inputs, ArrayFor array_for) {
  return
      [inputs = std::move(inputs), array_for = std::move(array_for)](const OutputLayout& layout) {
        CallerArray array = array_for(layout);
        for (const std::filesystem::path& file : array.files) refuse_if_input(file, inputs);
        return array;
      };
}

void require_apart(const std::vector<std::filesystem::path>& others, const OutputFiles& files,
                   const std::vector<std::filesystem::path>& read) {
  std::set<std::filesystem::path> seen;
  for (const auto& file : files.all()) seen.insert(file.identity);
  for (const std::filesystem::path& other : others) {
    refuse_if_input(other, read);
    for (const auto& file : files.all()) {
      if (identity_of(other).string().starts_with((file.identity / "").string()))
        throw UsageError(fmt::format("{} would lie in another output.", quote(other.string())));
    }
    if (!seen.insert(identity_of(other)).second)
      throw UsageError(fmt::format("{} cannot be both a preview or trace and another output.",
                                   quote(other.string())));
  }
}

void warn_of_output(const std::filesystem::path& file, const OutputOptions& options,
                    const Warn& warn) {
  for (const std::string& warning : output_warnings(file, options.type.value())) warn(warning);
  if (const std::vector<std::string>& lost = options.metadata.left_out; !lost.empty()) {
    warn(fmt::format(
        "the outputs lack the coordinates {}, which cannot be read, or do not fit the grid's axes.",
        quote_all(lost)));
  }
}

OutputReport report_on(const DatasetSpec& spec, const OutputDataset& dataset, const Warn& warn) {
  for (const std::string& warning : storage_warnings(dataset, spec.field)) warn(warning);
  return {spec, dataset.type(), dataset.nodata(), dataset.saturated_cells()};
}

struct GridWriter::State {
  /// Null if rank 0 alone writes it, and this is another.
  std::shared_ptr<TileSink> add(DatasetSpec spec, const StoredAs& stored, const Team& team);

  SaveOptions options;
  OutputFiles files;
  std::vector<std::pair<DatasetSpec, std::shared_ptr<OutputDataset>>> datasets;
  /// The last grid that was added, if it is on several ranks.
  std::optional<Grid> shared_grid;
};

namespace {

// Calls `work` with the grid's ranks. If it fails on any, it does on all.
void on_ranks_of(const Grid& grid, const std::function<void(const Team&)>& work) {
  const std::shared_ptr<Ranks> ranks = GridFacts::manager_options(grid).ranks;
  if (ranks->count() == 1) return work({});
  // The manager's own calls on the ranks must be over.
  grid.step().get();
  ranks->together([&] { work(team_of(ranks)); });
}

}  // namespace

std::shared_ptr<TileSink> GridWriter::State::add(DatasetSpec spec, const StoredAs& stored,
                                                 const Team& team) {
  check_as_output(spec);
  if (spec.cells) throw UsageError("a GridWriter writes only files.");
  refuse_if_input(spec.file, options.inputs);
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
  if (stored.planes) {
    if (output.leading_sides.empty()) output.leading_sides.emplace_back();
    output.leading_sides.back() = *stored.planes;
    output.is_volume = true;
  }
  OutputFile* const file = files.open(spec.file, options.if_exists, team);
  if (file == nullptr) return nullptr;
  const auto dataset = file->add(spec.dataset, std::move(output));
  datasets.emplace_back(std::move(spec), dataset);
  if (!stored.planes) return dataset->slice();
  return sink_by_planes([dataset](std::int64_t plane) { return dataset->slice(plane); });
}

GridWriter::GridWriter(SaveOptions options) {
  options.on_warning = once_each(std::move(options.on_warning));
  state_ = std::make_unique<State>(
      State{options, OutputFiles(options.history, options.format, options.on_warning)});
}

GridWriter::~GridWriter() = default;

void GridWriter::add(const DatasetSpec& spec, const Grid& grid, StoredAs stored) {
  stored.type = stored.type.value_or(grid.type());
  if (!stored.metadata) stored.metadata = metadata_of(grid);
  stored.planes = grid.size().planes;
  std::shared_ptr<TileSink> sink;
  on_ranks_of(grid, [&](const Team& team) {
    sink = state_->add(spec, stored, team);
    if (team.count > 1) state_->shared_grid = grid;
  });
  grid.write_to(sink, state_->options.stop).get();
}

std::shared_ptr<TileSink> GridWriter::sink_for(DatasetSpec spec, const StoredAs& stored) {
  const std::optional<Grid>& grid = state_->shared_grid;
  if (!grid) return state_->add(std::move(spec), stored, {});
  std::shared_ptr<TileSink> sink;
  on_ranks_of(*grid, [&](const Team& team) { sink = state_->add(spec, stored, team); });
  return sink;
}

std::vector<OutputReport> GridWriter::commit() {
  std::vector<OutputReport> reports;
  const auto commit_files = [&](const Team& team) {
    state_->files.commit();
    if (team.rank != 0) return;
    for (const auto& [spec, dataset] : state_->datasets)
      reports.push_back(report_on(spec, *dataset, state_->options.on_warning));
  };
  if (state_->shared_grid) {
    on_ranks_of(*state_->shared_grid, commit_files);
  } else {
    commit_files({});
  }
  return reports;
}

void GridWriter::discard() {
  state_->files.discard();
}

std::vector<OutputReport> save(const std::filesystem::path& file, const Fields& fields,
                               const SaveOptions& options) {
  if (fields.empty()) throw UsageError("there is no grid to save.");
  GridWriter writer(options);
  for (const auto& [name, grid] : fields) writer.add({name, file}, grid);
  return writer.commit();
}

}  // namespace chunkrun
