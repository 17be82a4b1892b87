#pragma once

#include <chunkrun/api/grid_job.hpp>

#include "arguments/input_arguments.hpp"

namespace chunkrun::tool {

/// What the subcommands that run an algorithm share: options, progress and a report.
struct GridJobCommand {
  struct Outcome {
    GridJobReport report;
    std::string json = json_of(report);
    /// Lines for a reader. By default they list the report's counts.
    std::optional<std::string> findings;
  };
  using Algorithm = std::function<Outcome(const GridJob&)>;

  /// Null unless a launcher has started several.
  std::shared_ptr<Ranks> ranks;
  InputArguments input;
  std::vector<std::string> outputs;
  std::vector<std::string> boundary;
  DeviceArguments device;
  StorageArguments storage;
  std::optional<std::string> trace;
  bool force = false;
  bool json = false;
  bool quiet = false;
  std::string command_line;

  /// These are in the order of the help. The subcommand's own options come after the files.
  void describe_files(Usage& usage, std::string input_help, std::string output_help,
                      std::string inputs = "FILE[:/DATASET][SLICE]");
  /// For an algorithm on the host's cores, whose only boundary is wrap.
  void describe_host_work(Usage& usage);
  void describe_device_work(Usage& usage);
  void describe_rest(Usage& usage, std::string_view default_type, std::string_view default_nodata);

  /// All that these options say but the inputs, on devices that have what it needs.
  GridJob job(DeviceNeeds needs) const;
  /// The same with its input, for a subcommand that has just one.
  GridJob job_of_one_input(std::string_view subcommand, DeviceNeeds needs = {}) const;

  void run(GridJob job, const StopSignals& signals, const Algorithm& algorithm) const;
};

}  // namespace chunkrun::tool
