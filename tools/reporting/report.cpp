#include "reporting/report.hpp"

#include <fmt/format.h>

#include <chunkrun/core/quantities.hpp>
#include <chunkrun/core/text.hpp>
#include <cmath>
#include <iostream>
#include <nlohmann/json.hpp>
#include "reporting/messages.hpp"

namespace chunkrun::tool {
namespace {

Json as_pair(Shape shape) {
  return {shape.rows, shape.cols};
}

}  // namespace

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
                     counted(plan.window_count, "window"), format_shape(plan.window),
                     format_shape(plan.tile), counted(plan.epoch, "step"), kernel, plan.fused);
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
  const std::string grids = report.slices == 1 ? format_shape(report.shape)
                                               : fmt::format("{} slices of {}", report.slices,
                                                             format_shape(report.shape));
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

Json to_json(const Plan& plan, const std::string& kernel) {
  return {{"tile", as_pair(plan.tile)}, {"window", as_pair(plan.window)}, {"epoch", plan.epoch},
          {"fused", plan.fused},        {"windows", plan.window_count},   {"kernel", kernel}};
}

Json to_json(const DeviceStatistics& device) {
  return {{"name", device.name},
          {"rank", device.rank},
          {"transfer", name_of(device.transfer)},
          {"budget_bytes", device.budget_bytes},
          {"peak_bytes", device.peak_bytes},
          {"bytes_up", device.bytes_up},
          {"bytes_down", device.bytes_down},
          {"cache_hits", device.cache_hits},
          {"cache_misses", device.cache_misses},
          {"evictions", device.evictions},
          {"launches", device.launches},
          {"cells_computed", device.cells_computed}};
}

Json to_json(const std::vector<RecordValue>& records) {
  Json json = Json::object();
  for (const RecordValue& record : records) {
    json[record.name] = record.step == 0 ? Json()
                                         : Json{{"value", number_json(record.value)},
                                                {"step", record.step},
                                                {"slice", record.slice}};
  }
  return json;
}

Json to_json(const JobReport& report) {
  Json devices = Json::array();
  std::int64_t cells_computed = 0;
  for (const DeviceStatistics& device : report.statistics.devices) {
    devices.push_back(to_json(device));
    cells_computed += device.cells_computed;
  }
  Json outputs = Json::array();
  for (const OutputReport& output : report.outputs) {
    outputs.push_back({{"name", output.spec.field},
                       {"file", output.spec.file.string()},
                       {"dataset", output.spec.dataset},
                       {"type", name_of(output.type)},
                       {"nodata", nodata_json(output.nodata)},
                       {"saturated_cells", output.saturated_cells}});
  }
  return {
      {"shape", as_pair(report.shape)},
      {"slices", report.slices},
      {"precision", name_of(report.type)},
      {"steps", report.run.steps},
      {"converged", report.run.converged ? Json(*report.run.converged) : Json()},
      {"caveat", report.run.caveat.empty() ? Json() : Json(with_options_named(report.run.caveat))},
      {"seconds", report.seconds},
      {"stepping_seconds", report.run.seconds},
      {"cells_per_second", report.updates / report.seconds},
      {"cells_computed", cells_computed},
      {"saturated_cells", report.saturated_cells},
      {"outputs", outputs},
      {"records", to_json(report.records)},
      {"host_peak_bytes", report.statistics.host_peak_bytes},
      {"bytes_read", report.statistics.bytes_read},
      {"bytes_written", report.statistics.bytes_written},
      {"bytes_spilled", report.statistics.bytes_spilled},
      {"ranks", report.statistics.ranks},
      {"halo_bytes", report.statistics.halo_bytes},
      {"gathered_bytes", report.statistics.gathered_bytes},
      {"plan", to_json(report.run.plan, report.run.kernel)},
      {"devices", devices}};
}

Json number_json(double value) {
  return std::isinf(value) ? Json(fmt::format("{}", value)) : Json(value);
}

Json exact_json(long double value) {
  if (value != std::floor(value) || value < -0x1p63L || value >= 0x1p64L)
    return number_json(static_cast<double>(value));
  return value < 0 ? Json(static_cast<std::int64_t>(value))
                   : Json(static_cast<std::uint64_t>(value));
}

Json nodata_json(std::optional<long double> nodata) {
  if (!nodata) return {};
  return std::isnan(*nodata) ? Json("nan") : exact_json(*nodata);
}

std::string nodata_clause(std::optional<long double> nodata) {
  return nodata && !std::isnan(*nodata) ? ", with nodata " + exact_json(*nodata).dump() : "";
}

std::string json_text(std::string_view text) {
  return Json(text).dump(-1, ' ', true, Json::error_handler_t::replace);
}

// It is all ASCII, so no name in it can steer a terminal.
void print(const Json& json) {
  std::cout << json.dump(2, ' ', true, Json::error_handler_t::replace) << '\n';
}

}  // namespace chunkrun::tool
