#include <fmt/format.h>

#include <chunkrun/api/trace_file.hpp>
#include <chunkrun/core/quantities.hpp>
#include <chunkrun/paging/device_probe.hpp>
#include <iostream>
#include <nlohmann/json.hpp>

#include "arguments/stencil_arguments.hpp"
#include "bench/bench_report.hpp"
#include "commands/commands.hpp"
#include "process/compile_notice.hpp"
#include "reporting/report.hpp"

namespace chunkrun::tool {
namespace {

struct BenchCommand {
  StencilArguments stencil;
  StepArguments steps;
  DeviceArguments device;
  std::optional<std::string> size;
  std::string repeats = "3";
  std::optional<std::string> only;
  std::optional<std::string> trace;
  bool json = false;
  bool quiet = false;

  void describe(Usage& usage);
  int operator()(const StopSignals& signals) const;
};

void BenchCommand::describe(Usage& usage) {
  usage.text("--size", "[Px]RxC", size,
             "The grid (default: 32768 a side on a GPU, 8192 on a CPU;\n"
             "for a volume, 1024 and 384)");
  usage.text("--repeats", "N", repeats,
             "Runs of each kind, of which the median counts (default 3)");
  usage
      .text("--only", "KIND", only, "Measures just the resident or the paged run, and the ceilings")
      .offers = {"resident", "paged"};
  usage.text("--trace", "FILE", trace,
             "Saves a timeline of the paged runs, or of those that --only names");
  stencil.describe(usage);
  steps.describe(usage, "Steps in each run (default: 2048 on a GPU, 256 on a CPU)");
  device.describe(usage, "a quarter of the grids' size");
  describe_report_flags(usage, json, quiet);
  usage.notes = "The stencil is mean5 by default, or mean7 for a volume.";
  usage.examples = {"chunkrun bench",
                    "chunkrun bench --size 65536 --device-memory 2GiB --steps 2048"};
}

Stencil chosen_stencil(StencilArguments arguments, bool is_for_volume) {
  if (!arguments.name && !arguments.expression) arguments.name = is_for_volume ? "mean7" : "mean5";
  Stencil stencil = *arguments.stencil(is_for_volume);
  read_tables(stencil, parse_tables(arguments.tables), {.on_warning = warn});
  return stencil;
}

// Those of --record, which come after the text's. Their values are dropped.
std::vector<Record> timed_records(const Stencil& stencil) {
  const std::vector<std::string> names = stencil.record_names();
  std::vector<Record> records;
  for (const std::string& name : std::span(names).last(stencil.added_records().size()))
    records.push_back({name, [](std::int64_t /*steps_done*/, double /*value*/) {}});
  return records;
}

// The paged trial. The others are variations of it.
Trial paged_trial(const BenchCommand& command, const std::stop_token& stop) {
  const auto parsed_size = [&](const char* usual) {
    return for_option("--size", [&] { return GridSize::parse(command.size.value_or(usual)); });
  };
  Trial trial{.stencil = chosen_stencil(command.stencil, parsed_size("1").planes.has_value()),
              .options = {.boundary = command.stencil.boundary(),
                          .type = command.stencil.precision().value_or(ElementType::float32),
                          .kernel = command.stencil.kernel(),
                          .fast_math = command.stencil.fast_math,
                          .record_every = command.stencil.record_interval(),
                          .seed = parse_seed(command.stencil.seed)},
              .manager = command.device.manager_options(),
              .repeats = parse_count("--repeats", command.repeats, 1, 1000),
              .from_host = true};
  trial.options.records = timed_records(trial.stencil);
  const bool is_gpu = trial.manager.devices.front().kind == DeviceKind::gpu;
  trial.size = parsed_size(trial.stencil.is_volume() ? (is_gpu ? "1024x1024x1024" : "384x384x384")
                           : is_gpu                  ? "32768"
                                                     : "8192");
  if (trial.stencil.is_volume() && !trial.size.planes)
    throw UsageError("--size: a volume stencil needs planes, rows and columns, as in 256x256x256.");
  trial.options.depth = trial.size.depth();
  trial.run = command.steps.run_options(is_gpu ? 2048 : 256);
  if (trial.run.steps == 0) throw UsageError("--steps: a benchmark needs at least 1 step.");
  trial.run.stop = stop;
  const std::int64_t bytes =
      trial.size.cells() * size_of(trial.options.type) * std::ssize(trial.stencil.fields());
  if (!trial.manager.device_memory) {
    trial.manager.device_memory = std::min(std::max(bytes / 4, 64 * kibibyte),
                                           default_device_budget(trial.manager.devices.front()));
  }
  return trial;
}

Trial resident_trial(Trial trial) {
  trial.manager = {.devices = trial.manager.devices,
                   .cache = trial.manager.cache,
                   .on_warning = warn,
                   .on_compiling = trial.manager.on_compiling};
  trial.run.epoch.reset();
  trial.from_host = false;
  return trial;
}

double roofline_of(const Trial& trial, const DeviceRates& rates) {
  return rates.copy * static_cast<double>(trial.size.depth()) /
         static_cast<double>(
             bytes_per_update(trial.stencil.step_operator(trial.options).rule->footprint()));
}

BenchResults measure_all(const Trial& paged, const std::optional<Stencil>& without_test,
                         bool quiet) {
  const auto announce = [&](const char* what) {
    if (!quiet) std::cerr << fmt::format("measuring {}\n", what);
  };
  BenchResults results;
  // This is the trial that may be refused, so it goes first.
  announce("the paged run");
  results.paged = measure(paged);

  announce("the resident run");
  Trial resident = resident_trial(paged);
  results.resident = measure(resident);

  if (without_test) {
    announce("the resident run without its stop test");
    resident.stencil = *without_test;
    resident.run.steps = results.resident.summary.steps;
    results.untested = measure(resident);
  }

  announce("the general kernel");
  Trial general = resident;
  general.options.kernel = KernelChoice::general;
  general.run.steps = std::min<std::int64_t>(resident.run.steps, 64);
  general.repeats = 1;
  results.general = measure(general);

  announce("reductions");
  results.reductions = measure_reductions(paged);

  announce("the device's ceilings");
  results.rates = measure_rates(paged.manager.devices.front());
  results.roofline = roofline_of(paged, results.rates);
  return results;
}

void report_one(const Trial& trial, bool as_data) {
  const Measurement measurement = measure(trial);
  const DeviceRates rates = measure_rates(trial.manager.devices.front());
  const double roofline = roofline_of(trial, rates);
  Json json = as_json(measurement);
  json["roofline_cells_per_second"] = roofline;
  json["link_each_way_bytes_per_second"] = rates.each_way_at_once;
  if (as_data) return print(json);
  std::cout << fmt::format("{}, {:.2f} x roofline\n{}\n{}\n",
                           format_rate(measurement.updates_per_second),
                           measurement.updates_per_second / roofline,
                           describe(measurement.summary.plan, measurement.summary.kernel),
                           describe_traffic(measurement));
}

int BenchCommand::operator()(const StopSignals& signals) const {
  const std::stop_token stop = signals.token();
  const bool is_only_resident =
      only && Choices<bool>{{{"resident", true}, {"paged", false}}}.choose("--only", *only);
  Trial trial =
      is_only_resident ? resident_trial(paged_trial(*this, stop)) : paged_trial(*this, stop);
  std::optional<TraceFile> timeline;
  if (trace) {
    timeline.emplace(*trace, IfExists::refuse);
    trial.manager.on_span = [&](const Span& span) { timeline->add(span); };
  }
  CompileNotice notice(signals, quiet);
  trial.manager.on_compiling = [&](double seconds) {
    notice(seconds, [&] {
      if (timeline) timeline->discard();
      return true;
    });
  };
  if (only) {
    report_one(trial, json);
    if (timeline) timeline->commit();
    return 0;
  }
  std::optional<Stencil> without_test;
  if (stencil.until)
    without_test = chosen_stencil({.name = stencil.name,
                                   .expression = stencil.expression,
                                   .settings = stencil.settings,
                                   .records = stencil.records,
                                   .tables = stencil.tables},
                                  trial.stencil.is_volume());
  const BenchResults results = measure_all(trial, without_test, quiet);
  if (timeline) timeline->commit();
  if (json) {
    print(as_json(trial, results));
  } else {
    std::cout << as_text(trial, results);
  }
  if (!results.are_equal() && !stencil.fast_math) {
    throw Error(
        "the paged and resident results differ, which is a fault in chunkrun or in the device. "
        "Please report it.");
  }
  return 0;
}

}  // namespace

Subcommand bench_subcommand() {
  return make_subcommand<BenchCommand>("bench", "Measures a stencil against the device's ceilings");
}

}  // namespace chunkrun::tool
