#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "process/stop_signals.hpp"

/// How a subcommand describes itself. Parsing, help and shell completion all follow from that.
namespace chunkrun::tool {

struct Option {
  /// As in "-o,--output".
  std::string names;
  /// Stands for the value in help, and is empty for a flag. The shell offers files if it holds
  /// "FILE", and folders if it holds "DIR".
  std::string placeholder;
  std::string help;
  /// Called with each value as it was typed.
  std::function<void(const std::string&)> take;
  bool is_repeatable = false;
  /// Values for the shell to offer. Others are not refused.
  std::vector<std::string> offers;
};

/// The targets must outlive the usage.
struct Usage {
  Option& flag(std::string names, bool& target, std::string help);
  Option& text(std::string names, std::string placeholder, std::string& target, std::string help);
  Option& text(std::string names, std::string placeholder, std::optional<std::string>& target,
               std::string help);
  /// An option that may be repeated.
  Option& texts(std::string names, std::string placeholder, std::vector<std::string>& target,
                std::string help);
  /// Takes the words that belong to no option. Without this they are refused.
  Option& words(std::string placeholder, std::vector<std::string>& target, std::string help);

  std::deque<Option> options;
  std::optional<Option> operands;
  /// Help shows these after the options.
  std::string notes;
  std::vector<std::string> examples;
  /// If set, it receives the whole command as a shell would take it, for an output's history.
  std::string* command_line = nullptr;
};

/// Returns the exit status, and reports a failure by throwing.
using Action = std::function<int(const StopSignals&)>;

struct Subcommand {
  std::string name;
  std::string summary;
  Usage usage;
  Action action;
};

/// A `Command` has `describe(Usage&)`, which binds options to its members, and is an Action,
/// which may take just the signals' token.
template <class Command>
Subcommand make_subcommand(std::string name, std::string summary, Command given = {}) {
  const auto command = std::make_shared<Command>(std::move(given));
  Usage usage;
  command->describe(usage);
  return {std::move(name), std::move(summary), std::move(usage),
          [command](const StopSignals& signals) {
            if constexpr (std::is_invocable_v<Command&, const StopSignals&>) {
              return (*command)(signals);
            } else {
              return (*command)(signals.token());
            }
          }};
}

}  // namespace chunkrun::tool
