#include "reporting/report.hpp"

#include <fmt/format.h>

#include <chunkrun/core/quantities.hpp>
#include <chunkrun/core/text.hpp>
#include <cmath>
#include <iostream>
#include <nlohmann/json.hpp>

#include "reporting/messages.hpp"

namespace chunkrun::tool {

std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string format_rate(double updates_per_second) {
  constexpr std::array prefixes{"", "k", "M", "G", "T"};
  std::size_t prefix = 0;
  for (; updates_per_second >= 999.5 && prefix + 1 < prefixes.size(); ++prefix)
    updates_per_second /= 1000;
  return fmt::format("{:.3g} {}Cells/s", updates_per_second, prefixes.at(prefix));
}

std::string format_duration(double seconds) {
  if (seconds < 60) return fmt::format("{:.{}f} s", seconds, seconds < 10 ? 2 : 0);
  const auto whole = static_cast<std::int64_t>(std::min(seconds, 1e15));
  if (whole < 3600) return fmt::format("{} min {} s", whole / 60, whole % 60);
  return fmt::format("{} h {} min", whole / 3600, whole / 60 % 60);
}

std::string describe(const DeviceInfo& device) {
  return fmt::format("{} ({}, {})", printable(device.name), name_of(device.kind),
                     printable(device.platform));
}

std::string describe(const Plan& plan, const std::string& kernel) {
  return fmt::format("{} of up to {}, {} tiles, {} a visit, {} kernel, {} a launch",
                     counted(plan.window_count, "window"),
                     GridSize::of_lines(plan.window, plan.depth).text(),
                     GridSize::of_lines(plan.tile, plan.depth).text(), counted(plan.epoch, "step"),
                     kernel, plan.fused);
}

std::string describe(const DeviceStatistics& device) {
  return fmt::format("peak {} of {}, hits {}, misses {}, evictions {}, {} up, {} down",
                     format_size(device.peak_bytes), format_size(device.budget_bytes),
                     device.cache_hits, device.cache_misses, device.evictions,
                     format_size(device.bytes_up), format_size(device.bytes_down));
}

std::string describe(const std::vector<RecordValue>& records, std::int64_t slices) {
  std::string text;
  for (const RecordValue& record : records) {
    text += record.step == 0
                ? fmt::format("record: {} has no value\n", record.name)
                : fmt::format("record: {} = {} at step {}{}\n", record.name,
                              std::isnan(record.value) ? NAN : record.value, record.step,
                              slices > 1 ? fmt::format(" of slice {}", record.slice) : "");
  }
  return text;
}

std::string describe(const JobReport& report) {
  const std::string grids =
      report.slices == 1 ? report.size().text()
                         : fmt::format("{} slices of {}", report.slices, report.size().text());
  if (report.run.steps == 0)
    return fmt::format("done:   copied {} in {}\n", grids, format_duration(report.seconds));
  std::string text =
      fmt::format("done:   {} of {} {} in {}{}\nspeed:  {} while stepping, {} over the whole job\n",
                  counted(report.run.steps, "step"), grids, name_of(report.type),
                  format_duration(report.seconds),
                  !report.run.converged.value_or(false) ? ""
                  : report.run.caveat.empty()           ? ", when the condition held"
                                                        : ", when it could get no nearer",
                  format_rate(report.updates / report.run.seconds),
                  format_rate(report.updates / report.seconds));
  const Statistics& statistics = report.statistics;
  for (const DeviceStatistics& device : statistics.devices)
    text += fmt::format("cache:  {}\n", describe(device));
  if (statistics.ranks > 1) {
    text += fmt::format("ranks:  {}, which exchanged {} of edges and sent {} to be saved\n",
                        statistics.ranks, format_size(statistics.halo_bytes),
                        format_size(statistics.gathered_bytes));
  }
  return text + fmt::format("host:   peak {} of {}, {} spilled\n",
                            format_size(statistics.host_peak_bytes),
                            format_size(statistics.host_budget_bytes),
                            format_size(statistics.bytes_spilled));
}

Json parsed(const std::string& json) {
  return Json::parse(json);
}

Json to_json(const Job& job, const JobReport& report) {
  Json json = parsed(json_of(job, report));
  if (!report.run.caveat.empty()) json["caveat"] = with_options_named(report.run.caveat);
  return json;
}

std::string nodata_clause(std::optional<long double> nodata) {
  return nodata && !std::isnan(*nodata) ? ", with nodata " + json_of(*nodata) : "";
}

// It is all ASCII, so no name in it can steer a terminal.
void print(const Json& json) {
  std::cout << json.dump(2, ' ', true, Json::error_handler_t::replace) << '\n';
}

}  // namespace chunkrun::tool
