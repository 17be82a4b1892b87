#include "algorithms/grid_job.hpp"

#include <fmt/format.h>

#include <chunkrun/core/quantities.hpp>
#include <iostream>
#include <mutex>
#include <nlohmann/json.hpp>

#include "reporting/progress.hpp"
#include "reporting/report.hpp"

namespace chunkrun::tool {
namespace {

std::string outcome_of(const GridJobReport& report) {
  std::string found;
  for (const auto& [name, count] : report.counts) {
    std::string noun = name.substr(0, name.size() - 1);
    std::ranges::replace(noun, '_', ' ');
    found += (found.empty() ? "" : ", ") + counted(count, noun);
  }
  const auto cells = static_cast<double>(report.shape.cells() * report.slices);
  std::string text = fmt::format(
      "done:   {}{} {} in {}, {}\nfound:  {}\nhost:   {} tiles, peak {} of {}, spilled {}\n",
      report.slices == 1 ? "" : fmt::format("{} slices of ", report.slices),
      format_shape(report.shape), name_of(report.type), format_duration(report.seconds),
      format_rate(cells / report.seconds), found, format_shape(report.tile),
      format_size(report.statistics.host_peak_bytes),
      format_size(report.statistics.host_budget_bytes),
      format_size(report.statistics.bytes_spilled));
  for (const OutputReport& output : report.outputs)
    text += fmt::format("output: {} is {}{}\n", output.spec.field, name_of(output.type),
                        nodata_clause(output.nodata));
  return text;
}

}  // namespace

void GridJobCommand::describe_files(Usage& usage, std::string input_help, std::string output_help) {
  input.describe(
      usage, "FILE[:/DATASET][SLICE]",
      std::move(input_help) + "\nWith more than two axes, each 2D slice is taken alone.");
  usage.texts("-o,--output", "[NAME=]FILE[:/DATASET]", outputs, std::move(output_help));
  usage.command_line = &command_line;
}

void GridJobCommand::describe_rest(Usage& usage, std::string_view default_type,
                                   std::string_view default_nodata) {
  usage
      .text("--boundary", "SPEC", boundary,
            "x=wrap joins the last column to the first, and y=wrap the rows")
      .offers = {"x=wrap", "y=wrap"};
  device.describe_host_only(usage);
  device.describe_tiles(usage);
  storage.describe(usage, default_type, default_nodata);
  usage.flag("--force", force, "Replaces outputs that exist");
  usage.text("--trace", "FILE", trace, "Saves a timeline that Perfetto opens");
  describe_report_flags(usage, json, quiet);
}

int GridJobCommand::run(std::string_view name, const std::stop_token& stop,
                        const Algorithm& algorithm) const {
  input.require(1, name);
  const ReadOptions reading = input.options(device, stop);
  GridJob job{.input = input.spec(0),
              .raw = reading.raw,
              .precision = reading.precision,
              .output_type = storage.types().common,
              .output_types = storage.types().by_name,
              .nodata = storage.nodata().common,
              .output_nodata = storage.nodata().by_name,
              .compression = storage.compression(),
              .format = storage.format(),
              .history = command_line,
              .trace = trace,
              .if_exists = force ? IfExists::replace : IfExists::refuse,
              .stop = stop};
  if (boundary) job.boundary = for_option("--boundary", [&] { return Boundary::parse(*boundary); });
  for (const std::string& output : outputs) {
    require_file_name(output);
    job.outputs.push_back(DatasetSpec::parse(output));
  }
  job.manager = device.manager_options();
  job.manager.ranks = ranks;

  std::mutex mutex;
  std::optional<Progress> progress;
  job.manager.on_warning = [&](const std::string& message) {
    const std::lock_guard lock(mutex);
    if (progress) progress->clear();
    warn(message);
  };
  job.on_progress = [&](double share_done) {
    const std::lock_guard lock(mutex);
    if (!progress && !quiet) progress.emplace(0);
    if (progress) progress->show(share_done);
  };
  const GridJobReport report = algorithm(job);
  progress.reset();
  if (!quiet) std::cerr << outcome_of(report);
  if (json) print(parsed(json_of(report)));
  return 0;
}

}  // namespace chunkrun::tool
