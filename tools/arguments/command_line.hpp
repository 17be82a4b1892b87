#pragma once

#include "arguments/usage.hpp"

namespace chunkrun::tool {

/// Gives the chosen subcommand its arguments and returns its action, or an empty one if help or the
/// version was printed. Throws UsageError.
Action parse_command_line(const std::vector<Subcommand>& subcommands, int argc,
                          const char* const* argv);

}  // namespace chunkrun::tool
