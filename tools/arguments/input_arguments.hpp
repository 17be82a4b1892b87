#pragma once

#include <chunkrun/api/input_opener.hpp>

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
  /// Has each running job among the inputs hold a step, for as long as anything opened from it
  /// lasts.
  InputOpener opener(const std::stop_token& stop) const;
  Hdf5Input open(const InputOpener& opener, std::size_t index, std::int64_t most_cache_bytes) const;
  /// If that input is a running job's.
  std::optional<std::int64_t> step(const InputOpener& opener, std::size_t index) const;
  /// The type in which those inputs are decoded. Warns of what that, or their files, leave in
  /// doubt.
  ElementType settle_type(const std::vector<Hdf5Input>& opened) const;
};

/// For example "1x1x90x180".
std::string format_sides(const std::vector<std::int64_t>& sides);

}  // namespace chunkrun::tool
