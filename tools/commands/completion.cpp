#include <iostream>

#include "arguments/options.hpp"
#include "commands/commands.hpp"
#include "commands/completion_scripts.hpp"

namespace chunkrun::tool {
namespace {

Choices<std::string (*)(const std::vector<Subcommand>&)> shells() {
  return {{{"bash", bash_completion}, {"zsh", zsh_completion}, {"fish", fish_completion}}};
}

struct CompletionCommand {
  std::vector<std::string> words;

  void describe(Usage& usage) {
    usage.words("SHELL", words, "SHELL is bash, zsh or fish.").offers = shells().names();
    usage.examples = {"source <(chunkrun completion bash)", "source <(chunkrun completion zsh)",
                      "chunkrun completion fish > ~/.config/fish/completions/chunkrun.fish"};
  }

  int operator()(const std::stop_token& /*stop*/) const {
    if (words.size() != 1) throw UsageError("completion takes one shell: bash, zsh or fish.");
    std::cout << shells().choose("completion", words.front())(all_subcommands());
    return 0;
  }
};

}  // namespace

Subcommand completion_subcommand() {
  return make_subcommand<CompletionCommand>("completion", "Prints a script for a shell's Tab key");
}

}  // namespace chunkrun::tool
