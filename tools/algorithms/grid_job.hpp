#pragma once

#include <chunkrun/api/grid_job.hpp>

#include "arguments/input_arguments.hpp"

namespace chunkrun::tool {

/// What the subcommands that run an algorithm on one input share: options, progress and a report.
struct GridJobCommand {
  using Algorithm = std::function<GridJobReport(const GridJob&)>;

  /// Null unless a launcher has started several.
  std::shared_ptr<Ranks> ranks;
  InputArguments input;
  std::vector<std::string> outputs;
  std::optional<std::string> boundary;
  DeviceArguments device;
  StorageArguments storage;
  std::optional<std::string> trace;
  bool force = false;
  bool json = false;
  bool quiet = false;
  std::string command_line;

  /// These are for the options before and after the subcommand's own.
  void describe_files(Usage& usage, std::string input_help, std::string output_help);
  void describe_rest(Usage& usage, std::string_view default_type, std::string_view default_nodata);

  int run(std::string_view name, const std::stop_token& stop, const Algorithm& algorithm) const;
};

}  // namespace chunkrun::tool
