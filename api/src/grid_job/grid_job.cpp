#include <fmt/format.h>
#include <fmt/ranges.h>

#include <chunkrun/api/asked_for.hpp>
#include <chunkrun/api/grid_job.hpp>
#include <chunkrun/api/trace_file.hpp>
#include <chunkrun/core/stopwatch.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/io/array_output.hpp>
#include <chunkrun/io/attribute_values.hpp>
#include <chunkrun/io/coarse_metadata.hpp>
#include <chunkrun/io/output_files.hpp>
#include <chunkrun/paging/network.hpp>

#include "datasets/caller_cells.hpp"
#include "datasets/host_shares.hpp"
#include "datasets/output_spec.hpp"
#include "datasets/read_inputs.hpp"
#include "job/job_fields.hpp"
#include "job/job_metadata.hpp"

namespace chunkrun {
namespace {

const GridJob& on_one_rank(const GridJob& job) {
  if (job.manager.ranks && place_of(*job.manager.ranks).count > 1) {
    throw UsageError(
        "this job runs on the cores of one process, and cannot be spread over ranks. Start just "
        "one, or set CHUNKRUN_MPI=off if each is a job of its own.");
  }
  if (job.outputs.empty())
    throw UsageError("there is no output, so the result would be lost. Give a file for it.");
  // It would be read in several passes, and a job holds a step only briefly.
  if (job.input.shared_job || std::ranges::any_of(job.other_inputs, [](const DatasetSpec& spec) {
        return spec.shared_job.has_value();
      }))
    throw UsageError(
        "a running job cannot be the input. Copy it to a file first, with a job of no steps.");
  return job;
}

std::vector<DatasetSpec> inputs_of(const GridJob& job, const std::vector<std::string>& others) {
  std::vector<DatasetSpec> specs{job.input};
  for (const DatasetSpec& spec : job.other_inputs) {
    if (others.empty()) throw UsageError("this job takes just one input.");
    if (!contains(others, spec.field)) {
      throw UsageError(fmt::format("there is no input {}. Beside its first, the job takes {}.{}",
                                   quote(spec.field), quote_all(others),
                                   suggestion(spec.field, others)));
    }
    if (std::ranges::count(job.other_inputs, spec.field, &DatasetSpec::field) > 1)
      throw UsageError(fmt::format("two inputs are both the field {}.", quote(spec.field)));
    specs.push_back(spec);
  }
  return specs;
}

}  // namespace

struct OpenGridJob::State {
  struct Output {
    DatasetSpec spec;
    /// Null if the caller has sinks for it.
    std::shared_ptr<OutputDataset> dataset;
  };

  const InputDataset& input() const { return read.inputs.front(); }
  std::vector<std::filesystem::path> input_files() const;
  void require_alike(std::size_t other) const;
  OutputOptions options_for(const Product& product) const;
  std::shared_ptr<OutputDataset> open(DatasetSpec& spec, const Product& product);

  const GridJob& job;
  std::vector<DatasetSpec> specs;
  Stopwatch watch;
  Warn warn = once_each(job.manager.on_warning);
  ReadInputs read{specs,
                  {.raw = job.raw,
                   .precision = job.precision,
                   .align = job.align,
                   .host_memory = job.manager.host_memory,
                   .on_warning = warn,
                   .stop = job.stop,
                   .scratch = job.manager.scratch},
                  std::ssize(specs),
                  ReadInputs::Takes::grids};
  OutputFiles files{job.history, job.format, warn};
  std::vector<Output> outputs;
  std::shared_ptr<TraceFile> trace =
      job.trace ? std::make_shared<TraceFile>(*job.trace, job.if_exists) : nullptr;
};

std::vector<std::filesystem::path> OpenGridJob::State::input_files() const {
  std::vector<std::filesystem::path> all;
  for (const InputDataset& each : read.inputs) std::ranges::copy(each.files(), back_inserter(all));
  return all;
}

void OpenGridJob::State::require_alike(std::size_t other) const {
  const InputDataset& each = read.inputs[other];
  const bool has_shape = each.shape() == input().shape();
  if (has_shape && (each.slice_count() == 1 || each.sides() == input().sides())) return;
  throw UsageError(fmt::format("the input {} is {}, but must be {} like the first{}.",
                               quote(specs[other].field), fmt::join(each.sides(), "x"),
                               fmt::join(input().sides(), "x"),
                               input().slice_count() > 1 ? ", or like one of its slices" : ""));
}

OutputOptions OpenGridJob::State::options_for(const Product& product) const {
  OutputOptions options{
      .type = asked_for(product.name, job.output_types, job.output_type).value_or(product.type),
      .compression = job.compression,
      .metadata = derived_metadata(input()),
      .leading_sides = input().sides(),
      .nodata =
          asked_for(product.name, job.output_nodata, job.nodata ? job.nodata : product.nodata)};
  options.leading_sides.resize(options.leading_sides.size() - 2);
  if (product.blends_cells) {
    erase_attributes(options.metadata.attributes,
                     {"flag_values", "flag_masks", "flag_meanings", "color_table"});
  }
  if (product.attributes) {
    Attributes& attributes = options.metadata.attributes;
    std::erase_if(attributes, std::not_fn(gives_place));
    attributes.insert(attributes.begin(), product.attributes->begin(), product.attributes->end());
  }
  return options;
}

std::shared_ptr<OutputDataset> OpenGridJob::State::open(DatasetSpec& spec, const Product& product) {
  OutputOptions options = options_for(product);
  const Format format = format_for(spec.file, job.format);
  options.metadata = coarse_metadata(options.metadata, product.block,
                                     format == Format::geotiff || format == Format::cog);
  const Shape shape{ceil_div(input().shape().rows, product.block.rows),
                    ceil_div(input().shape().cols, product.block.cols)};
  if (spec.cells) {
    check_room(spec, shape.cells() * input().slice_count(), specs);
    if (!spec.cells->array_for) return nullptr;
    return array_output(apart_from(input_files(), spec.cells->array_for), spec.field, shape,
                        std::move(options));
  }
  refuse_if_input(spec.file, input_files());
  warn_of_output(spec.file, options, warn);
  const bool is_input = spec.field == (job.input.field.empty() ? "u" : job.input.field);
  if (spec.dataset.empty())
    spec.dataset = is_input && input().dataset() != "/" ? input().dataset() : "/" + spec.field;
  return files.open(spec.file, job.if_exists)->add(spec.dataset, std::move(options));
}

OpenGridJob::OpenGridJob(const GridJob& job, const std::vector<std::string>& other_inputs)
    : state_(new State{on_one_rank(job), inputs_of(job, other_inputs)}) {
  for (std::size_t other = 1; other < state_->specs.size(); ++other) state_->require_alike(other);
  if (type() != ElementType::float32 && type() != ElementType::float64)
    throw UsageError(fmt::format("the precision is float32 or float64, not {}.", name_of(type())));
  if (const auto warning = state_->input().axis_order_warning()) state_->warn(*warning);
}

OpenGridJob::~OpenGridJob() = default;

Shape OpenGridJob::shape() const {
  return state_->input().shape();
}

std::int64_t OpenGridJob::slices() const {
  return state_->input().slice_count();
}

ElementType OpenGridJob::type() const {
  return state_->read.type;
}

std::optional<ElementType> OpenGridJob::integer_type() const {
  return state_->input().integer_type();
}

std::optional<long double> OpenGridJob::nodata() const {
  return state_->input().nodata();
}

std::shared_ptr<TileSource> OpenGridJob::source(std::int64_t slice) const {
  return state_->input().source(type(), slice);
}

std::shared_ptr<TileSource> OpenGridJob::other_source(const std::string& name,
                                                      std::int64_t slice) const {
  for (std::size_t other = 1; other < state_->specs.size(); ++other) {
    const InputDataset& input = state_->read.inputs[other];
    if (state_->specs[other].field == name)
      return input.source(type(), input.slice_count() == 1 ? 0 : slice);
  }
  return nullptr;
}

CellGeometry OpenGridJob::geometry() const {
  const InputDataset& input = state_->input();
  const Ground ground = input.ground();
  const double sign = ground.is_transposed ? -1 : 1;
  CellSizes sizes = ground.cell_sizes.value_or(CellSizes{{sign}, {-sign}});
  CellGeometry geometry{std::move(sizes.dx), std::move(sizes.dy), ground.is_transposed};
  if (!ground.cell_sizes && !input.has_coordinates()) return geometry;
  for (const std::string& guess : ground.guesses) {
    geometry.guesses.push_back(
        fmt::format("{} {}{}", input.label(), guess, guess.ends_with('.') ? "" : "."));
  }
  return geometry;
}

ManagerOptions OpenGridJob::manager_options() const {
  ManagerOptions options = state_->job.manager;
  std::int64_t cache_bytes = 0;
  for (const InputDataset& input : state_->read.inputs) cache_bytes += input.cache_bytes();
  options.host_memory = host_budget_beside(options, cache_bytes);
  options.on_warning = state_->warn;
  if (state_->trace) TraceFile::follow(state_->trace, options);
  return options;
}

// The input's cache takes at most a quarter.
std::int64_t OpenGridJob::budget_to_leave(std::int64_t bytes) {
  return bytes + ceil_div(bytes, 3);
}

void OpenGridJob::open_outputs(const std::vector<Product>& products) {
  std::vector<std::string> names;
  names.reserve(products.size());
  for (const Product& product : products) names.push_back(product.name);
  std::vector<DatasetSpec> specs = state_->job.outputs;
  for (DatasetSpec& spec : specs) {
    check_as_output(spec);
    if (spec.field.empty() && names.size() == 1) spec.field = names.front();
    if (spec.field.empty()) {
      throw UsageError(
          fmt::format("it is not clear which of {} to write. Name it, as in the output {}=FILE.",
                      quote_all(names), names.front()));
    }
    if (contains(names, spec.field)) continue;
    throw UsageError(fmt::format("there is no output {}. The job gives {}.{}", quote(spec.field),
                                 quote_all(names), suggestion(spec.field, names)));
  }
  require_among_outputs(state_->job.output_types, state_->job.output_nodata, specs);
  for (DatasetSpec& spec : specs) {
    auto dataset = state_->open(spec, *std::ranges::find(products, spec.field, &Product::name));
    state_->outputs.push_back({spec, std::move(dataset)});
  }
  if (state_->job.trace) require_apart({*state_->job.trace}, state_->files, state_->input_files());
}

bool OpenGridJob::wants(const std::string& product) const {
  return std::ranges::any_of(
      state_->outputs, [&](const State::Output& output) { return output.spec.field == product; });
}

std::vector<std::shared_ptr<TileSink>> OpenGridJob::sinks(const std::string& product,
                                                          std::int64_t slice) const {
  std::vector<std::shared_ptr<TileSink>> sinks;
  for (const auto& [spec, dataset] : state_->outputs) {
    if (spec.field == product)
      sinks.push_back(dataset ? dataset->slice(slice) : spec.cells->sink_for(slice));
  }
  return sinks;
}

GridJobReport OpenGridJob::commit() {
  if (state_->job.stop.stop_requested()) throw Cancelled();
  state_->files.commit();
  if (state_->trace) state_->trace->commit();
  GridJobReport report{
      .shape = shape(), .slices = slices(), .type = type(), .seconds = state_->watch.seconds()};
  for (const auto& [spec, dataset] : state_->outputs) {
    if (dataset) report.outputs.push_back(report_on(spec, *dataset, state_->warn));
  }
  return report;
}

}  // namespace chunkrun
