#include <fmt/format.h>

#include <chunkrun/core/text.hpp>
#include <cmath>
#include <iostream>
#include <nlohmann/json.hpp>

#include "arguments/input_arguments.hpp"
#include "commands/commands.hpp"
#include "reporting/report.hpp"

namespace chunkrun::tool {
namespace {

struct StatsCommand {
  InputArguments inputs;
  DeviceArguments device;
  bool json = false;

  void describe(Usage& usage);
  int operator()(const std::stop_token& stop) const;
};

void StatsCommand::describe(Usage& usage) {
  inputs.describe(usage, "FILE[:/DATASET][SLICE]",
                  "The figures cover all of the input's 2D slices together. They are worked out on "
                  "the host, unless --devices names a device.");
  device.describe_budgets(usage, "256MiB");
  usage.flag("--json", json, "Prints the figures as JSON");
  usage.examples = {"chunkrun stats dem.h5:/elevation",
                    "chunkrun stats 'sst.nc:/sst[0,0,20:70]' --json"};
}

int StatsCommand::operator()(const std::stop_token& stop) const {
  inputs.require(1, "stats");
  const DatasetSpec spec = inputs.spec(0);
  const ReadOptions options = inputs.options(device, stop);
  const auto needs = [&] {
    return DeviceNeeds{
        describe_dataset(spec, {.raw = options.raw, .precision = options.precision, .stop = stop})
            .type,
        true};
  };
  const DatasetSummary found = summarize(
      spec, options, device.devices == "auto" ? ManagerOptions{} : device.manager_options(needs));
  if (json) {
    print(parsed(json_of(found)));
    return 0;
  }
  const auto& [info, summary, missing] = found;
  if (info.step) std::cout << fmt::format("step     {}\n", *info.step);
  std::cout << fmt::format("dataset  {}\nshape    {}\ncount    {}\nmissing  {}\n",
                           printable(info.dataset), format_sides(info.sides), summary.count,
                           missing);
  for (const auto& [name, value] : {std::pair{"min", summary.min},
                                    {"max", summary.max},
                                    {"mean", summary.mean},
                                    {"std", summary.standard_deviation},
                                    {"norm", summary.norm}})
    std::cout << fmt::format("{:<9}{:.9g}\n", name, std::isnan(value) ? std::fabs(value) : value);
  return 0;
}

}  // namespace

Subcommand stats_subcommand() {
  return make_subcommand<StatsCommand>("stats",
                                       "Prints a grid's count, range, mean, deviation and norm");
}

}  // namespace chunkrun::tool
