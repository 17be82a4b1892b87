#include <fmt/format.h>
#include <fmt/ranges.h>

#include <chunkrun/api/datasets.hpp>
#include <chunkrun/core/text.hpp>
#include <iostream>
#include <nlohmann/json.hpp>

#include "arguments/input_arguments.hpp"
#include "arguments/slips.hpp"
#include "commands/commands.hpp"
#include "reporting/report.hpp"

namespace chunkrun::tool {
namespace {

std::string grid_text(const GridInfo& grid) {
  std::string text =
      fmt::format("\n{}{}\n", printable(grid.dataset), grid.is_coordinate ? " (coordinates)" : "");
  const auto add = [&](std::string_view name, std::string_view value) {
    if (!value.empty()) text += fmt::format("  {:<12}{}\n", name, printable(value));
  };
  std::vector<std::string> dimensions = grid.dimensions;
  const bool has_names =
      std::count(dimensions.begin(), dimensions.end(), "") < std::ssize(dimensions);
  std::replace(dimensions.begin(), dimensions.end(), std::string(), std::string("-"));
  add("name", grid.long_name);
  add("shape", format_sides(grid.sides));
  if (has_names) add("dimensions", fmt::format("{}", fmt::join(dimensions, ", ")));
  add("type", fmt::format("{}{}", name_of(grid.type),
                          grid.is_encoded ? ", with missing or packed values" : ""));
  add("chunks", grid.chunk.empty() ? "none" : format_sides(grid.chunk));
  add("codec", grid.codec);
  add("units", grid.units);
  return text;
}

struct InfoCommand {
  std::vector<std::string> words;
  bool json = false;

  void describe(Usage& usage) {
    usage.words("FILE[:/DATASET]", words, "DATASET picks one grid or series, or those in a group.");
    usage.flag("--json", json, "Prints the list as JSON");
    usage.examples = {"chunkrun info sst.nc", "chunkrun info sst.nc:/sst --json"};
  }

  int operator()(const std::stop_token& /*stop*/) const {
    if (words.size() != 1)
      throw UsageError("info takes one file, as FILE[:/DATASET]." + pattern_hint(words));
    const DatasetSpec spec = DatasetSpec::parse(words.front());
    const FileInfo info = list_datasets(spec);
    for (const std::string& warning : info.warnings) warn(warning);

    if (json) {
      print(parsed(json_of(spec.file, info)));
      return 0;
    }
    std::cout << fmt::format("{}: {}{}\n", printable(spec.file.string()), info.format,
                             info.grids.empty() && info.series.empty()
                                 ? ", with no dataset of numbers that has two or more axes"
                                 : "");
    for (const GridInfo& grid : info.grids) std::cout << grid_text(grid);
    for (const GridInfo& each : info.series) std::cout << grid_text(each);
    return 0;
  }
};

}  // namespace

Subcommand info_subcommand() {
  return make_subcommand<InfoCommand>(
      "info", "Lists a file's grids and series with their shapes, types and units");
}

}  // namespace chunkrun::tool
