#pragma once

#include <chunkrun/chunkrun.hpp>
#include <optional>
#include <string>
#include <vector>

/// Options that several subcommands share, as they were typed, and what they mean.
namespace chunkrun::tool {

struct DeviceArguments {
  std::string devices = "auto";
  std::optional<std::string> memory;
  std::optional<std::string> host_memory;
  std::optional<std::string> scratch;
  std::optional<std::string> tile;

  /// Finds the devices, and warns if a better one is hidden or one of these is inexact.
  ManagerOptions manager_options() const;
};

struct StencilArguments {
  std::optional<std::string> name;
  std::optional<std::string> expression;
  std::vector<std::string> settings;
  std::string boundary_spec = "nearest";
  std::optional<std::string> precision_name;
  std::string kernel_name = "auto";
  std::optional<std::string> until;
  std::optional<std::string> check_every;

  /// Empty if neither --stencil nor --expr was given.
  std::optional<Stencil> stencil() const;
  Boundary boundary() const;
  std::optional<ElementType> precision() const;
  KernelChoice kernel() const;
};

struct StepArguments {
  std::optional<std::string> steps;
  std::optional<std::string> epoch;

  RunOptions run_options(std::int64_t default_steps) const;
};

/// Reads a whole number from `least` to `most`. Throws a UsageError that names `option`.
std::int64_t parse_count(std::string_view option, std::string_view text, std::int64_t least,
                         std::int64_t most);

/// Calls `parse`, and adds the option's name to any UsageError.
template <class Parse>
auto for_option(std::string_view option, Parse parse) {
  try {
    return parse();
  } catch (const UsageError& error) {
    throw UsageError(std::string(option) + ": " + error.what());
  }
}

void warn(const std::string& message);

}  // namespace chunkrun::tool
