#include <fmt/format.h>

#include <chunkrun/api/json.hpp>
#include <cmath>
#include <nlohmann/json.hpp>

namespace chunkrun {
namespace {

using Report = nlohmann::ordered_json;

std::string text_of(const Report& json) {
  return json.dump(-1, ' ', true, Report::error_handler_t::replace);
}

Report or_null(const std::string& text) {
  return text.empty() ? Report() : Report(text);
}

template <class Value>
Report or_null(const std::optional<Value>& value) {
  return value ? Report(*value) : Report();
}

Report as_pair(Shape shape) {
  return {shape.rows, shape.cols};
}

Report real_json(double value) {
  return std::isinf(value) ? Report(fmt::format("{}", value)) : Report(value);
}

Report exact_json(long double value) {
  if (value != std::floor(value) || value < -0x1p63L || value >= 0x1p64L)
    return real_json(static_cast<double>(value));
  return value < 0 ? Report(static_cast<std::int64_t>(value))
                   : Report(static_cast<std::uint64_t>(value));
}

Report described(const Plan& plan, const std::string& kernel) {
  const auto sides = [&](Shape lines) { return GridSize::of_lines(lines, plan.depth).sides(); };
  return {{"tile", sides(plan.tile)}, {"window", sides(plan.window)}, {"epoch", plan.epoch},
          {"fused", plan.fused},      {"windows", plan.window_count}, {"kernel", kernel}};
}

Report described(const RunSummary& run) {
  return {{"steps", run.steps},
          {"converged", or_null(run.converged)},
          {"caveat", or_null(run.caveat)},
          {"stepping_seconds", run.seconds},
          {"plan", described(run.plan, run.kernel)}};
}

Report described(const DeviceStatistics& device) {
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

Report described(const OutputReport& output) {
  const bool is_file = !output.spec.cells;
  Report nodata;
  if (output.nodata) nodata = std::isnan(*output.nodata) ? "nan" : exact_json(*output.nodata);
  return {{"name", output.spec.field},
          {"file", is_file ? Report(output.spec.file.string()) : Report()},
          {"dataset", is_file ? Report(output.spec.dataset) : Report()},
          {"type", name_of(output.type)},
          {"nodata", nodata},
          {"saturated_cells", output.saturated_cells}};
}

Report described(const GridInfo& grid) {
  return {{"dataset", grid.dataset},
          {"shape", grid.sides},
          {"dimensions", grid.dimensions},
          {"type", name_of(grid.type)},
          {"chunks", grid.chunk.empty() ? Report() : Report(grid.chunk)},
          {"codec", grid.codec},
          {"units", or_null(grid.units)},
          {"long_name", or_null(grid.long_name)},
          {"encoded", grid.is_encoded},
          {"coordinate", grid.is_coordinate}};
}

template <class Item>
Report list_of(const std::vector<Item>& items) {
  Report list = Report::array();
  for (const Item& item : items) list.push_back(described(item));
  return list;
}

Report described(const Statistics& statistics) {
  std::int64_t cells_computed = 0;
  for (const DeviceStatistics& device : statistics.devices) cells_computed += device.cells_computed;
  return {
      {"cells_computed", cells_computed},          {"host_peak_bytes", statistics.host_peak_bytes},
      {"bytes_read", statistics.bytes_read},       {"bytes_written", statistics.bytes_written},
      {"bytes_spilled", statistics.bytes_spilled}, {"ranks", statistics.ranks},
      {"halo_bytes", statistics.halo_bytes},       {"gathered_bytes", statistics.gathered_bytes},
      {"devices", list_of(statistics.devices)}};
}

Report described(const std::vector<RecordValue>& records) {
  Report json = Report::object();
  for (const RecordValue& record : records) {
    json[record.name] = record.step == 0 ? Report()
                                         : Report{{"value", real_json(record.value)},
                                                  {"step", record.step},
                                                  {"slice", record.slice}};
  }
  return json;
}

std::string with_step(Report json, std::optional<std::int64_t> step) {
  if (step) json["step"] = *step;
  return text_of(json);
}

}  // namespace

std::string json_of(const Job& job, const JobReport& report) {
  Report json{{"shape", report.size().sides()},
              {"slices", report.slices},
              {"precision", name_of(report.type)},
              {"seconds", report.seconds},
              {"cells_per_second", report.updates / report.seconds}};
  json.update(described(report.run));
  json["saturated_cells"] = report.saturated_cells;
  json["outputs"] = list_of(report.outputs);
  json["records"] = described(report.records);
  json.update(described(report.statistics));
  if (!report.shared_steps.empty()) json["shared_steps"] = report.shared_steps;
  if (job.checkpoints) {
    json["checkpoints"] = {{"written", report.checkpoints.written},
                           {"seconds", report.checkpoints.seconds},
                           {"resumed_at", or_null(report.checkpoints.resumed_at)},
                           {"was_finished", report.checkpoints.was_finished},
                           {"stopped", report.run.was_interrupted}};
  }
  return text_of(json);
}

std::string json_of(const GridJobReport& report) {
  const auto cells = static_cast<double>(report.shape.cells() * report.slices);
  Report json{{"shape", as_pair(report.shape)},    {"slices", report.slices},
              {"precision", name_of(report.type)}, {"tile", as_pair(report.tile)},
              {"seconds", report.seconds},         {"cells_per_second", cells / report.seconds}};
  json.update(Report(report.counts));
  json["outputs"] = list_of(report.outputs);
  json.update(described(report.statistics));
  return text_of(json);
}

std::string json_of(const RunSummary& summary) {
  return text_of(described(summary));
}

std::string json_of(const Plan& plan, const std::string& kernel) {
  return text_of(described(plan, kernel));
}

std::string json_of(const Statistics& statistics) {
  return text_of(described(statistics));
}

std::string json_of(const DeviceStatistics& device) {
  return text_of(described(device));
}

std::string json_of(const OutputReport& output) {
  return text_of(described(output));
}

std::string json_of(const std::vector<RecordValue>& records) {
  return text_of(described(records));
}

std::string json_of(const DeviceInfo& device, bool is_default) {
  return text_of({{"index", device.index},
                  {"name", device.name},
                  {"kind", name_of(device.kind)},
                  {"platform", device.platform},
                  {"driver", device.driver},
                  {"default", is_default},
                  {"compute_units", device.compute_units},
                  {"memory_bytes", device.memory_bytes},
                  {"max_buffer_bytes", device.max_buffer_bytes},
                  {"default_budget_bytes", default_device_budget(device)},
                  {"float64", device.has_float64},
                  {"int64_atomics", device.has_int64_atomics},
                  {"shares_host_memory", device.shares_host_memory},
                  {"hardware_id", device.hardware_id},
                  {"exact_float32", device.has_exact_float32}});
}

std::string json_of(const std::filesystem::path& file, const FileInfo& info) {
  return with_step({{"file", file.string()},
                    {"format", info.format},
                    {"grids", list_of(info.grids)},
                    {"series", list_of(info.series)}},
                   info.step);
}

std::string json_of(const DatasetSummary& summary) {
  const Summary& figures = summary.figures;
  return with_step({{"dataset", summary.info.dataset},
                    {"shape", summary.info.sides},
                    {"count", figures.count},
                    {"missing", summary.missing},
                    {"min", real_json(figures.min)},
                    {"max", real_json(figures.max)},
                    {"mean", real_json(figures.mean)},
                    {"std", real_json(figures.standard_deviation)},
                    {"norm", real_json(figures.norm)}},
                   summary.info.step);
}

std::string json_of(const std::filesystem::path& file, const Drawing& drawing) {
  const PictureFacts& facts = drawing.picture;
  return with_step({{"file", file.string()},
                    {"width", facts.size.cols},
                    {"height", facts.size.rows},
                    {"area",
                     {{"left", facts.area.left},
                      {"top", facts.area.top},
                      {"width", facts.area.cols()},
                      {"height", facts.area.rows()}}},
                    {"range", {facts.low, facts.high}}},
                   drawing.info.step);
}

std::string json_of(long double number) {
  return text_of(exact_json(number));
}

}  // namespace chunkrun
