#include <fmt/format.h>

#include <chunkrun/core/text.hpp>
#include <iostream>
#include <nlohmann/json.hpp>
#include <numeric>

#include "arguments/input_arguments.hpp"
#include "commands/commands.hpp"
#include "reporting/clock.hpp"
#include "reporting/report.hpp"

namespace chunkrun::tool {
namespace {

struct UpdateCommand {
  std::vector<std::string> targets;
  std::optional<std::string> source;
  bool raw = false;
  std::string align = "auto";
  std::optional<std::string> wait;
  DeviceArguments device;
  bool json = false;
  bool quiet = false;

  void describe(Usage& usage);
  int operator()(const std::stop_token& stop) const;
};

void UpdateCommand::describe(Usage& usage) {
  usage.words("FILE[:/DATASET][SLICE]", targets,
              "The cells to replace, in a Zarr store or an HDF5 or NetCDF-4 file.");
  usage.text("--from", "FILE[:/DATASET][SLICE]", source,
             "The new cells, in any format and of the same shape");
  usage.flag("--raw", raw, "Copies stored numbers, ignoring the fill values and packing of both");
  describe_align(usage, align);
  usage.text("--wait", "DURATION", wait,
             "How long to wait for a Zarr store's readers (default 10s)");
  device.describe_host_only(usage);
  describe_report_flags(usage, json, quiet);
  usage.notes =
      "Either all the cells change or none do. Everything else in the file is kept.\n"
      "Values are packed as the target's attributes say, and one that it cannot hold is refused.";
  usage.examples = {"chunkrun update 'dem.zarr:/z[2000:2100,500:800]' --from survey.tif",
                    "chunkrun update 'year.nc:/sst[41]' --from 'corrected.nc:/sst[0]'"};
}

int UpdateCommand::operator()(const std::stop_token& stop) const {
  const auto start = Clock::now();
  if (targets.size() != 1 || !source)
    throw UsageError(
        "update takes one target and its new cells, as in FILE[:/DATASET][SLICE] --from INPUT.");
  UpdateOptions options{
      .store = {.host_memory = device.host_bytes(), .on_warning = warn, .stop = stop},
      .raw = raw,
      .align = parse_align(align)};
  if (wait)
    options.store.wait_for_readers = *wait == "0" ? Seconds(0) : duration_of("--wait", *wait);
  const auto [dataset, sides] =
      update(DatasetSpec::parse(targets[0]), DatasetSpec::parse(*source), options);
  const std::int64_t cells =
      std::reduce(sides.begin(), sides.end(), std::int64_t{1}, std::multiplies());
  if (json)
    print({{"dataset", dataset},
           {"shape", sides},
           {"cells", cells},
           {"seconds", seconds_since(start)}});
  if (!quiet) {
    std::cerr << fmt::format("done:   replaced {} cell{} of {} in {:.2f} s\n",
                             cells == 1 ? "1" : format_sides(sides), cells == 1 ? "" : "s",
                             printable(dataset), seconds_since(start));
  }
  return 0;
}

}  // namespace

Subcommand update_subcommand() {
  return make_subcommand<UpdateCommand>("update",
                                        "Replaces cells of a Zarr store or HDF5 file in place");
}

}  // namespace chunkrun::tool
