#pragma once

#include "arguments/batch_arguments.hpp"
#include "arguments/stencil_arguments.hpp"

namespace chunkrun::tool {

/// Of inputs that are each a field. Throws UsageError.
std::vector<DatasetSpec> parse_inputs(const std::vector<std::string>& words);

/// The options that `run` and `plan` share, as they were typed.
struct JobArguments {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::optional<std::string> size;
  StencilArguments stencil;
  StepArguments steps;
  std::optional<std::string> every;
  std::vector<std::string> sources;
  std::vector<std::string> receivers;
  DeviceArguments device;
  BatchArguments batch;
  StorageArguments storage;
  std::optional<std::string> preview;
  bool raw = false;
  std::string align = "auto";
  bool force = false;

  void describe(Usage& usage);

  /// Looks for the devices last, so that a mistake in the rest is refused at once.
  Job job() const;
};

}  // namespace chunkrun::tool
