#pragma once

#include "arguments/usage.hpp"

/// Scripts that teach each shell the subcommands, their options and the options' values.
namespace chunkrun::tool {

std::string bash_completion(const std::vector<Subcommand>& subcommands);
std::string zsh_completion(const std::vector<Subcommand>& subcommands);
std::string fish_completion(const std::vector<Subcommand>& subcommands);

}  // namespace chunkrun::tool
