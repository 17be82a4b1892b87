#include <fmt/core.h>

#include <chunkrun/core/text.hpp>
#include <cmath>
#include <iostream>
#include <nlohmann/json.hpp>

#include "commands.hpp"
#include "options.hpp"
#include "report.hpp"

namespace chunkrun::tool {
namespace {

struct StatsCommand {
  std::vector<std::string> inputs;
  DeviceArguments device;
  bool json = false;

  void describe(Usage& usage);
  int operator()(const std::stop_token& stop) const;
};

void StatsCommand::describe(Usage& usage) {
  usage.words("FILE[:/DATASET]", inputs, "DATASET may be left out if the file holds one grid.");
  device.describe_budgets(usage, "256MiB");
  usage.flag("--json", json, "Prints the figures as JSON");
  usage.examples = {"chunkrun stats dem.h5:/elevation"};
}

int StatsCommand::operator()(const std::stop_token& stop) const {
  if (inputs.size() != 1) throw UsageError("stats takes one input, as FILE[:/DATASET].");
  const DatasetSpec spec = DatasetSpec::parse(inputs.front());
  ManagerOptions options = device.manager_options();
  const Hdf5Input input(spec.file, spec.dataset, input_cache_budget(options, 1));
  // Each tile is used once, so a large cache would only take memory.
  constexpr std::int64_t ample = 256 * mebibyte;
  options.host_memory = std::min(host_budget_beside(options, input.cache_bytes()), ample);
  if (!options.device_memory)
    options.device_memory = std::min(ample, default_device_budget(options.devices.front()));
  ChunkManager manager(options);
  const Summary summary =
      summarize(manager.attach(input.source(compute_type_for(input.stored_type()))), stop).get();

  const std::int64_t missing = input.shape().cells() - summary.count;
  const std::vector<std::pair<const char*, double>> figures{{"min", summary.min},
                                                            {"max", summary.max},
                                                            {"mean", summary.mean},
                                                            {"std", summary.standard_deviation},
                                                            {"norm", summary.norm}};
  Json report{{"dataset", input.dataset()},
              {"shape", {input.shape().rows, input.shape().cols}},
              {"count", summary.count},
              {"missing", missing}};
  std::string text =
      fmt::format("dataset  {}\nshape    {}\ncount    {}\nmissing  {}\n",
                  printable(input.dataset()), format_shape(input.shape()), summary.count, missing);
  for (const auto& [name, value] : figures) {
    // JSON has no infinity, and its null stands for NaN.
    report[name] = std::isinf(value) ? Json(fmt::format("{}", value)) : Json(value);
    text += fmt::format("{:<9}{:.9g}\n", name, std::isnan(value) ? std::fabs(value) : value);
  }
  if (json) {
    print(report);
  } else {
    std::cout << text;
  }
  return 0;
}

}  // namespace

Subcommand stats_subcommand() {
  return make_subcommand<StatsCommand>("stats",
                                       "Prints a grid's count, range, mean, deviation and norm");
}

}  // namespace chunkrun::tool
