#include <fmt/format.h>

#include <chunkrun/core/quantities.hpp>
#include <chunkrun/core/text.hpp>
#include <iostream>
#include <nlohmann/json.hpp>

#include "arguments/job_arguments.hpp"
#include "commands/commands.hpp"
#include "process/compile_notice.hpp"
#include "reporting/report.hpp"

namespace chunkrun::tool {
namespace {

struct PlanCommand {
  JobArguments arguments;
  bool json = false;
  bool quiet = false;

  void describe(Usage& usage);
  int operator()(const StopSignals& signals) const;
};

void PlanCommand::describe(Usage& usage) {
  arguments.describe(usage);
  describe_report_flags(usage, json, quiet);
  usage.notes =
      "It takes the options of `run`, reads no cell and writes no file. The figures are for a\n"
      "run that takes every step, and in which no tile sleeps.";
  usage.examples = {"chunkrun plan dem.h5 --stencil heat --steps 1000 --device-memory 2GiB",
                    "chunkrun plan --size 200000 --stencil wave --steps 5000 --host-memory 64GiB"};
}

// Of all the slices together.
Forecast whole_forecast(const JobReport& report) {
  Forecast forecast = report.run.forecast;
  for (double* total : {&forecast.cells_computed, &forecast.bytes_up, &forecast.bytes_down})
    *total *= static_cast<double>(report.slices);
  return forecast;
}

std::string as_text(const JobReport& report, std::int64_t steps) {
  const Plan& plan = report.run.plan;
  const Forecast forecast = whole_forecast(report);
  const double useful = static_cast<double>(report.size().cells()) * static_cast<double>(steps) *
                        static_cast<double>(report.slices);
  const auto size = [](double bytes) {
    return format_size(static_cast<std::int64_t>(std::min(bytes, 9e18)));
  };
  std::string text = fmt::format(
      "grid:     {} {}{}, {}\nplan:     {}\nepochs:   {}\n", report.size().text(),
      name_of(report.type), report.slices == 1 ? "" : fmt::format(", {} slices", report.slices),
      counted(steps, "step"), describe(plan, report.run.kernel), forecast.epochs);
  for (std::size_t i = 0; i < plan.bands.size(); ++i) {
    const Band& band = plan.bands[i];
    const DeviceStatistics& device = report.statistics.devices[i];
    text += fmt::format("device:   {}, within {}: {} tiles in {}{}, {}\n", printable(device.name),
                        format_size(device.budget_bytes), format_shape(band.tiles.shape()),
                        counted(band.window_counts.cells(), "window"),
                        band.skewed_steps > 0 ? " (skewed)" : "",
                        band.is_resident ? "resident" : "paged");
  }
  if (forecast.tally_sweeps > 0) {
    text += fmt::format(
        "totals:   the grid is not in one window, so its totals cost {} in each step.\n"
        "          A total that is taken before a `repeat N {{ ... }}` is refreshed\n"
        "          only every N turns, and keeps the blocking\n",
        counted(forecast.tally_sweeps, "sweep"));
  }
  return text + fmt::format(
                    "computed: {:.4g} cell updates, of which {:.1f}% are repeated in "
                    "margins\nmoved:    at most {} up and {} down\nscratch:  {}\n",
                    forecast.cells_computed,
                    std::max(0.0, 100 - 100 * useful / forecast.cells_computed),
                    size(forecast.bytes_up), size(forecast.bytes_down),
                    forecast.scratch_bytes > 0 ? format_size(forecast.scratch_bytes) : "none");
}

Json as_json(const JobReport& report, std::int64_t steps) {
  const Forecast forecast = whole_forecast(report);
  Json devices = Json::array();
  for (const Band& band : report.run.plan.bands) {
    const DeviceStatistics& device = report.statistics.devices[devices.size()];
    devices.push_back({{"name", device.name},
                       {"budget_bytes", device.budget_bytes},
                       {"windows", band.window_counts.cells()},
                       {"skewed", band.skewed_steps > 0},
                       {"resident", band.is_resident}});
  }
  return {{"shape", report.size().sides()},
          {"slices", report.slices},
          {"precision", name_of(report.type)},
          {"steps", steps},
          {"plan", parsed(json_of(report.run.plan, report.run.kernel))},
          {"epochs", forecast.epochs},
          {"tally_sweeps", forecast.tally_sweeps},
          {"cells_computed", forecast.cells_computed},
          {"bytes_up", forecast.bytes_up},
          {"bytes_down", forecast.bytes_down},
          {"scratch_bytes", forecast.scratch_bytes},
          {"devices", devices}};
}

int PlanCommand::operator()(const StopSignals& signals) const {
  Job job = arguments.job();
  job.run.only_plans = true;
  job.run.discards_grids = true;
  job.run.stop = signals.token();
  CompileNotice notice(signals, quiet);
  job.manager.on_compiling = std::ref(notice);
  const JobReport report = run_job(job);
  if (json) {
    print(as_json(report, job.run.steps));
  } else {
    std::cout << as_text(report, job.run.steps);
  }
  return 0;
}

}  // namespace

Subcommand plan_subcommand() {
  return make_subcommand<PlanCommand>("plan",
                                      "Shows how a run would be scheduled, and what it would move");
}

}  // namespace chunkrun::tool
