#pragma once

#include "arguments/options.hpp"

/// The options that say which stencil to run and for how long, as they were typed.
namespace chunkrun::tool {

struct StencilArguments {
  std::optional<std::string> name;
  std::optional<std::string> expression;
  std::vector<std::string> settings;
  std::vector<std::string> boundary_specs;
  std::optional<std::string> precision_name;
  std::string kernel_name = "auto";
  std::optional<std::string> until;
  std::optional<std::string> check_every;
  bool fast_math = false;
  std::vector<std::string> records;
  std::optional<std::string> record_every;
  std::vector<std::string> tables;
  std::optional<std::string> seed;

  void describe(Usage& usage);

  /// Empty if neither --stencil nor --expr was given. It has its records, but not its tables.
  std::optional<Stencil> stencil(bool is_for_volume) const;
  Boundaries boundary() const;
  std::optional<ElementType> precision() const;
  KernelChoice kernel() const;
  std::int64_t record_interval() const;
};

struct StepArguments {
  std::optional<std::string> steps;
  std::optional<std::string> epoch;

  void describe(Usage& usage, std::string steps_help);

  RunOptions run_options(std::int64_t default_steps) const;
};

}  // namespace chunkrun::tool
