#pragma once

#include <stop_token>

#include "options.hpp"

/// The subcommands. Each is a file of its own, returns its exit status, and reports a failure by
/// throwing.
namespace chunkrun::tool {

struct RunCommand {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::optional<std::string> preview;
  StencilArguments stencil;
  StepArguments steps;
  DeviceArguments device;
  bool force = false;
  bool json = false;
  bool quiet = false;

  int operator()(const std::stop_token& stop) const;
};

struct StatsCommand {
  std::vector<std::string> inputs;
  DeviceArguments device;
  bool json = false;

  int operator()(const std::stop_token& stop) const;
};

struct DevicesCommand {
  bool json = false;

  int operator()(const std::stop_token& stop) const;
};

struct BenchCommand {
  StencilArguments stencil;
  StepArguments steps;
  DeviceArguments device;
  std::optional<std::string> size;
  std::string repeats = "3";
  bool json = false;
  bool quiet = false;

  int operator()(const std::stop_token& stop) const;
};

struct DemoCommand {
  DeviceArguments device;
  std::optional<std::string> size;
  std::optional<std::string> steps;
  std::optional<std::string> preview;
  bool force = false;
  bool json = false;
  bool quiet = false;

  int operator()(const std::stop_token& stop) const;
};

using Command = std::function<int(const std::stop_token&)>;

/// The command to carry out, or an empty one if help or the version was printed. Throws UsageError.
Command parse_command_line(int argc, const char* const* argv);

}  // namespace chunkrun::tool
