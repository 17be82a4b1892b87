#include "algorithms/grid_job.hpp"

#include <fmt/format.h>

#include <chunkrun/core/quantities.hpp>
#include <iostream>
#include <mutex>
#include <nlohmann/json.hpp>

#include "process/compile_notice.hpp"
#include "reporting/progress.hpp"
#include "reporting/report.hpp"

namespace chunkrun::tool {
namespace {

std::string counts_of(const GridJobReport& report) {
  std::string found;
  for (const auto& [name, count] : report.counts) {
    std::string noun = name.substr(0, name.size() - 1);
    std::ranges::replace(noun, '_', ' ');
    found += (found.empty() ? "" : ", ") + counted(count, noun);
  }
  return fmt::format("found:  {}\n", found);
}

std::string text_of(const GridJobCommand::Outcome& outcome) {
  const GridJobReport& report = outcome.report;
  const auto cells = static_cast<double>(report.shape.cells() * report.slices);
  std::string text = fmt::format(
      "done:   {}{} {} in {}, {}\n{}",
      report.slices == 1 ? "" : fmt::format("{} slices of ", report.slices),
      format_shape(report.shape), name_of(report.type), format_duration(report.seconds),
      format_rate(cells / report.seconds), outcome.findings.value_or(counts_of(report)));
  for (const DeviceStatistics& device : report.statistics.devices) {
    if (device.peak_bytes > 0) text += fmt::format("cache:  {}\n", describe(device));
  }
  text += fmt::format("host:   {} tiles, peak {} of {}, spilled {}\n", format_shape(report.tile),
                      format_size(report.statistics.host_peak_bytes),
                      format_size(report.statistics.host_budget_bytes),
                      format_size(report.statistics.bytes_spilled));
  for (const OutputReport& output : report.outputs)
    text += fmt::format("output: {} is {}{}\n", output.spec.field, name_of(output.type),
                        nodata_clause(output.nodata));
  return text;
}

}  // namespace

void GridJobCommand::describe_files(Usage& usage, std::string input_help, std::string output_help,
                                    std::string inputs) {
  input.describe(
      usage, std::move(inputs),
      std::move(input_help) + "\nWith more than two axes, each 2D slice is taken alone.");
  usage.texts("-o,--output", "[NAME=]FILE[:/DATASET]", outputs, std::move(output_help));
  usage.command_line = &command_line;
}

void GridJobCommand::describe_host_work(Usage& usage) {
  usage
      .texts("--boundary", "SPEC", boundary,
             "x=wrap joins the last column to the first, and y=wrap the rows")
      .offers = {"x=wrap", "y=wrap"};
  device.describe_host_only(usage);
  device.describe_tiles(usage);
}

void GridJobCommand::describe_device_work(Usage& usage) {
  device.describe(usage, "80% of a GPU, or a quarter of the host for a CPU");
}

void GridJobCommand::describe_rest(Usage& usage, std::string_view default_type,
                                   std::string_view default_nodata) {
  storage.describe(usage, default_type, default_nodata);
  usage.flag("--force", force, "Replaces outputs that exist");
  usage.text("--trace", "FILE", trace, "Saves a timeline that Perfetto opens");
  describe_report_flags(usage, json, quiet);
}

GridJob GridJobCommand::job(DeviceNeeds needs) const {
  const ReadOptions reading = input.options(device, {});
  GridJob job{.raw = reading.raw,
              .precision = reading.precision,
              .output_type = storage.types().common,
              .output_types = storage.types().by_name,
              .nodata = storage.nodata().common,
              .output_nodata = storage.nodata().by_name,
              .compression = storage.compression(),
              .format = storage.format(),
              .history = command_line,
              .trace = trace,
              .if_exists = force ? IfExists::replace : IfExists::refuse};
  Boundaries sides;
  for (const std::string& spec : boundary) for_option("--boundary", [&] { sides.add(spec); });
  job.boundary = for_option("--boundary", [&] { return only_boundary(sides); });
  for (const std::string& output : outputs) {
    require_file_name(output);
    job.outputs.push_back(DatasetSpec::parse(output));
  }
  job.manager = device.manager_options([=] { return needs; });
  job.manager.ranks = ranks;
  return job;
}

GridJob GridJobCommand::job_of_one_input(std::string_view subcommand, DeviceNeeds needs) const {
  input.require(1, subcommand);
  GridJob made = job(needs);
  made.input = input.spec(0);
  return made;
}

void GridJobCommand::run(GridJob job, const StopSignals& signals,
                         const Algorithm& algorithm) const {
  job.stop = signals.token();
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
  CompileNotice notice(signals, quiet, [&](const std::string& line) {
    const std::lock_guard lock(mutex);
    if (progress) progress->clear();
    std::cerr << line;
  });
  // A signal waits for the compiler, since only the job can remove its drafts.
  job.manager.on_compiling = [&](double seconds) { notice(seconds, [] { return false; }); };
  const Outcome outcome = algorithm(job);
  progress.reset();
  if (!quiet) std::cerr << text_of(outcome);
  if (json) print(parsed(outcome.json));
}

}  // namespace chunkrun::tool
