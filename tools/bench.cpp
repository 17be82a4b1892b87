#include <fmt/core.h>

#include <chunkrun/paging/device_probe.hpp>
#include <iostream>
#include <nlohmann/json.hpp>

#include "bench_measure.hpp"
#include "commands.hpp"
#include "report.hpp"
#include "stencil_arguments.hpp"
#include "trace_file.hpp"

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
  int operator()(const std::stop_token& stop) const;
};

void BenchCommand::describe(Usage& usage) {
  usage.text("--size", "RxC", size, "The grid (default: 32768 a side on a GPU, 8192 on a CPU)");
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
  usage.notes = "The stencil is mean5 by default.";
  usage.examples = {"chunkrun bench",
                    "chunkrun bench --size 65536 --device-memory 2GiB --steps 2048"};
}

struct Results {
  DeviceRates rates;
  double roofline = 0;
  Measurement general;
  Measurement resident;
  Measurement paged;
  /// The resident run without its stop test, if it has one.
  std::optional<Measurement> untested;
  ReductionRates reductions;

  bool are_equal() const { return resident.checksums == paged.checksums; }
  bool resident_was_paged() const {
    return resident.device.evictions > 0 && resident.summary.plan.window_count > 1;
  }
};

Stencil chosen_stencil(StencilArguments arguments) {
  if (!arguments.name && !arguments.expression) arguments.name = "mean5";
  return *arguments.stencil();
}

// The paged trial. The others are variations of it.
Trial paged_trial(const BenchCommand& command, const std::stop_token& stop) {
  Trial trial{.stencil = chosen_stencil(command.stencil),
              .options = {.boundary = command.stencil.boundary(),
                          .type = command.stencil.precision().value_or(ElementType::float32),
                          .kernel = command.stencil.kernel(),
                          .fast_math = command.stencil.fast_math},
              .manager = command.device.manager_options(),
              .repeats = parse_count("--repeats", command.repeats, 1, 1000),
              .from_host = true};
  const bool is_gpu = trial.manager.devices.front().kind == DeviceKind::gpu;
  trial.shape = for_option(
      "--size", [&] { return parse_shape(command.size.value_or(is_gpu ? "32768" : "8192")); });
  trial.run = command.steps.run_options(is_gpu ? 2048 : 256);
  if (trial.run.steps == 0) throw UsageError("--steps: a benchmark needs at least 1 step.");
  trial.run.stop = stop;
  const std::int64_t bytes =
      trial.shape.cells() * size_of(trial.options.type) * std::ssize(trial.stencil.fields());
  if (!trial.manager.device_memory) {
    trial.manager.device_memory = std::min(std::max(bytes / 4, 64 * kibibyte),
                                           default_device_budget(trial.manager.devices.front()));
  }
  return trial;
}

Trial resident_trial(Trial trial) {
  trial.manager = {
      .devices = trial.manager.devices, .cache = trial.manager.cache, .on_warning = warn};
  trial.run.epoch.reset();
  trial.from_host = false;
  return trial;
}

double roofline_of(const Trial& trial, const DeviceRates& rates) {
  return rates.copy / static_cast<double>(bytes_per_update(
                          trial.stencil.step_operator(trial.options).rule->footprint()));
}

Results measure_all(const Trial& paged, const std::optional<Stencil>& without_test, bool quiet) {
  const auto announce = [&](const char* what) {
    if (!quiet) std::cerr << fmt::format("measuring {}\n", what);
  };
  Results results;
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

std::string as_text(const Trial& trial, const Results& results) {
  const DeviceRates& rates = results.rates;
  const double resident = results.resident.updates_per_second;
  const auto line = [](const char* label, const std::string& text) {
    return fmt::format("{:<10}{}\n", label, text);
  };
  const auto speed = [](double rate, const std::string& remark) {
    return fmt::format("{:<15}{}", format_rate(rate), remark);
  };
  const ReductionRates& reductions = results.reductions;
  const auto reduced = [&](double rate) {
    return fmt::format(
        "{:.1f} GB/s{}", rate / 1e9,
        rates.upload > 0 ? fmt::format(" ({:.0f}% of the link)", 100 * rate / rates.upload) : "");
  };
  const std::string stop_test =
      !results.untested
          ? ""
          : line("untested",
                 speed(results.untested->updates_per_second,
                       fmt::format("resident keeps {:.1f}% of this with its stop test",
                                   100 * resident / results.untested->updates_per_second)));
  return line("device", describe(trial.manager.devices.front())) +
         line("work", fmt::format("{}, {} {}, {} steps, median of {}", trial.stencil.origin(),
                                  format_shape(trial.shape), name_of(trial.options.type),
                                  trial.run.steps, trial.repeats)) +
         line("copy", fmt::format("{:.1f} GB/s", rates.copy / 1e9)) +
         line("link", rates.transfer == Transfer::shared
                          ? "none: the device shares the host's memory"
                          : fmt::format("{:.1f} GB/s up, {:.1f} down, {:.1f} each way at once ({})",
                                        rates.upload / 1e9, rates.download / 1e9,
                                        rates.each_way_at_once / 1e9, name_of(rates.transfer))) +
         line("roofline", speed(results.roofline, "one step a launch, at the speed of a copy")) +
         line("general", speed(results.general.updates_per_second,
                               fmt::format("{:.2f} x roofline", results.general.updates_per_second /
                                                                    results.roofline))) +
         line("resident",
              speed(resident, fmt::format("{:.2f} x roofline, {:.2f} x general{}",
                                          resident / results.roofline,
                                          resident / results.general.updates_per_second,
                                          results.resident_was_paged()
                                              ? " (too large for the device, so paged too)"
                                              : ""))) +
         line("", describe(results.resident.summary.plan, results.resident.summary.kernel)) +
         stop_test +
         line("paged", speed(results.paged.updates_per_second,
                             fmt::format("{:.1f}% of resident",
                                         100 * results.paged.updates_per_second / resident))) +
         line("", describe(results.paged.summary.plan, results.paged.summary.kernel)) +
         line("", describe(results.paged.device)) +
         line("reduce", fmt::format("max {}, nrm2 {}, stats {}", reduced(reductions.maximum),
                                    reduced(reductions.nrm2), reduced(reductions.summary))) +
         line("results",
              results.are_equal() ? "paged and resident are equal" : "paged and resident DIFFER");
}

Json as_json(const Measurement& measurement) {
  return {{"cells_per_second", measurement.updates_per_second},
          {"plan", to_json(measurement.summary.plan, measurement.summary.kernel)},
          {"device", to_json(measurement.device)}};
}

Json as_json(const Trial& trial, const Results& results) {
  const DeviceRates& rates = results.rates;
  const double resident = results.resident.updates_per_second;
  const Json link{{"up_bytes_per_second", rates.upload},
                  {"down_bytes_per_second", rates.download},
                  {"each_way_bytes_per_second", rates.each_way_at_once}};
  return {{"device", trial.manager.devices.front().name},
          {"stencil", trial.stencil.origin()},
          {"shape", {trial.shape.rows, trial.shape.cols}},
          {"precision", name_of(trial.options.type)},
          {"steps", trial.run.steps},
          {"repeats", trial.repeats},
          {"copy_bytes_per_second", rates.copy},
          {"link", rates.transfer == Transfer::shared ? Json() : link},
          {"roofline_cells_per_second", results.roofline},
          {"general", as_json(results.general)},
          {"resident", as_json(results.resident)},
          {"paged", as_json(results.paged)},
          {"resident_without_stop_test", results.untested ? as_json(*results.untested) : Json()},
          {"reduced_bytes_per_second",
           {{"max", results.reductions.maximum},
            {"nrm2", results.reductions.nrm2},
            {"stats", results.reductions.summary}}},
          {"resident_was_paged", results.resident_was_paged()},
          {"resident_over_roofline", resident / results.roofline},
          {"resident_over_general", resident / results.general.updates_per_second},
          {"paged_over_resident", results.paged.updates_per_second / resident},
          {"equal", results.are_equal()}};
}

void report_one(const Trial& trial, bool as_data) {
  const Measurement measurement = measure(trial);
  const DeviceRates rates = measure_rates(trial.manager.devices.front());
  const double roofline = roofline_of(trial, rates);
  Json json = as_json(measurement);
  json["roofline_cells_per_second"] = roofline;
  json["link_each_way_bytes_per_second"] = rates.each_way_at_once;
  if (as_data) return print(json);
  std::cout << fmt::format(
      "{}, {:.2f} x roofline\n{}\n{}\n", format_rate(measurement.updates_per_second),
      measurement.updates_per_second / roofline,
      describe(measurement.summary.plan, measurement.summary.kernel), describe(measurement.device));
}

int BenchCommand::operator()(const std::stop_token& stop) const {
  const bool is_only_resident =
      only && index_of_choice("--only", *only, {"resident", "paged"}) == 0;
  Trial trial =
      is_only_resident ? resident_trial(paged_trial(*this, stop)) : paged_trial(*this, stop);
  std::optional<TraceFile> timeline;
  if (trace) {
    timeline.emplace(*trace, IfExists::refuse);
    trial.manager.on_span = [&](const Span& span) { timeline->add(span); };
  }
  if (only) {
    report_one(trial, json);
    if (timeline) timeline->commit();
    return 0;
  }
  std::optional<Stencil> without_test;
  if (stencil.until)
    without_test = chosen_stencil(
        {.name = stencil.name, .expression = stencil.expression, .settings = stencil.settings});
  const Results results = measure_all(trial, without_test, quiet);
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
