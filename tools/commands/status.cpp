#include <fmt/format.h>
#include <fmt/ranges.h>

#include <chunkrun/api/shared_job.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/quantities.hpp>
#include <iostream>
#include <nlohmann/json.hpp>

#include "commands/commands.hpp"
#include "reporting/report.hpp"

namespace chunkrun::tool {
namespace {

double updates_per_second(const JobStatus& status) {
  const double updates =
      static_cast<double>(status.size().cells()) * static_cast<double>(status.steps_taken);
  return status.seconds > 0 ? updates / status.seconds : 0;
}

Json status_json(const std::string& name, const JobStatus& status) {
  const Statistics& statistics = status.statistics;
  Json devices = Json::array();
  for (const DeviceStatistics& device : statistics.devices)
    devices.push_back(parsed(json_of(device)));
  return {{"name", name},
          {"process", status.process},
          {"shape", status.size().sides()},
          {"precision", name_of(status.type)},
          {"fields", status.fields},
          {"slice", status.slice},
          {"slices", status.slices},
          {"step", status.step},
          {"steps", status.steps},
          {"records", parsed(json_of(status.records))},
          {"seconds", status.seconds},
          {"cells_per_second", updates_per_second(status)},
          {"readers", status.readers},
          {"host_peak_bytes", statistics.host_peak_bytes},
          {"bytes_read", statistics.bytes_read},
          {"bytes_written", statistics.bytes_written},
          {"bytes_spilled", statistics.bytes_spilled},
          {"devices", devices}};
}

std::string status_text(const std::string& name, const JobStatus& status) {
  const Statistics& statistics = status.statistics;
  std::string text = fmt::format(
      "job:    {}, process {}, with {}\nfields: {}, each {} {}\nstep:   {} of {}{}\n", name,
      status.process, counted(status.readers, "reader"), fmt::join(status.fields, ", "),
      status.size().text(), name_of(status.type), status.step, status.steps,
      status.slices > 1 ? fmt::format(", with {} of {} slices done", status.slice, status.slices)
                        : "");
  text += describe(status.records, status.slices);
  if (status.steps_taken > 0) {
    text += fmt::format("speed:  {} over {}\n", format_rate(updates_per_second(status)),
                        format_duration(status.seconds));
  }
  for (const DeviceStatistics& device : statistics.devices)
    text += fmt::format("cache:  {}\n", describe(device));
  return text + fmt::format("host:   peak {} of {}, {} spilled\n",
                            format_size(statistics.host_peak_bytes),
                            format_size(statistics.host_budget_bytes),
                            format_size(statistics.bytes_spilled));
}

struct StatusCommand {
  std::vector<std::string> words;
  bool json = false;

  void describe(Usage& usage) {
    usage.words("NAME", words, "NAME is what the job was given with --share.");
    usage.flag("--json", json, "Prints the figures as JSON");
    usage.examples = {"chunkrun status quake", "watch chunkrun status quake"};
  }

  int operator()(const std::stop_token& /*stop*/) const {
    if (words.size() != 1) throw UsageError("status takes the name that a job has with --share.");
    const std::string& word = words.front();
    const std::string name =
        word.starts_with("shm://") ? DatasetSpec::parse(word).shared_job.value_or(word) : word;
    const JobStatus status = status_of(name);
    if (json) {
      print(status_json(name, status));
    } else {
      std::cout << status_text(name, status);
    }
    return 0;
  }
};

}  // namespace

Subcommand status_subcommand() {
  return make_subcommand<StatusCommand>(
      "status", "Shows the progress, records and caches of a job that is shared");
}

}  // namespace chunkrun::tool
