#pragma once

#include "arguments/options.hpp"

namespace chunkrun::tool {

/// The inputs of a subcommand that reads grids and runs no stencil, as they were typed.
struct InputArguments {
  std::vector<std::string> words;
  bool raw = false;
  std::optional<std::string> precision;

  void describe(Usage& usage, std::string placeholder, std::string help);

  /// Throws UsageError unless there are `count` words.
  void require(std::size_t count, std::string_view subcommand) const;
  DatasetSpec spec(std::size_t index) const { return DatasetSpec::parse(words.at(index)); }
  ReadOptions options(const DeviceArguments& device, const std::stop_token& stop) const;
};

/// For example "1x1x90x180".
std::string format_sides(const std::vector<std::int64_t>& sides);

}  // namespace chunkrun::tool
