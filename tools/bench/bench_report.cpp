#include "bench/bench_report.hpp"

#include <fmt/format.h>

#include <chunkrun/api/json.hpp>
#include <chunkrun/core/quantities.hpp>
#include <nlohmann/json.hpp>

namespace chunkrun::tool {

std::string describe_traffic(const Measurement& measurement) {
  const std::int64_t spilled = measurement.bytes_spilled;
  return describe(measurement.device) +
         (spilled > 0 ? fmt::format(", {} spilled", format_size(spilled)) : "");
}

std::string as_text(const Trial& trial, const BenchResults& results) {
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
                                  trial.size.text(), name_of(trial.options.type), trial.run.steps,
                                  trial.repeats)) +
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
         line("", describe_traffic(results.paged)) +
         line("reduce", fmt::format("max {}, nrm2 {}, stats {}", reduced(reductions.maximum),
                                    reduced(reductions.nrm2), reduced(reductions.summary))) +
         line("results",
              results.are_equal() ? "paged and resident are equal" : "paged and resident DIFFER");
}

Json as_json(const Measurement& measurement) {
  return {{"cells_per_second", measurement.updates_per_second},
          {"plan", parsed(json_of(measurement.summary.plan, measurement.summary.kernel))},
          {"device", parsed(json_of(measurement.device))},
          {"bytes_spilled", measurement.bytes_spilled}};
}

Json as_json(const Trial& trial, const BenchResults& results) {
  const DeviceRates& rates = results.rates;
  const double resident = results.resident.updates_per_second;
  const Json link{{"up_bytes_per_second", rates.upload},
                  {"down_bytes_per_second", rates.download},
                  {"each_way_bytes_per_second", rates.each_way_at_once}};
  return {{"device", trial.manager.devices.front().name},
          {"stencil", trial.stencil.origin()},
          {"shape", trial.size.sides()},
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

}  // namespace chunkrun::tool
