#include "arguments/command_line.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <span>

#include "arguments/slips.hpp"

namespace chunkrun::tool {
namespace {

using Words = std::span<const char* const>;

constexpr std::size_t help_column = 32;

bool takes_paths(const Option& option) {
  return option.placeholder.find("FILE") != std::string::npos ||
         option.placeholder.find("DIR") != std::string::npos;
}

void add_option(CLI::App& app, const Option& option) {
  if (option.placeholder.empty()) {
    app.add_flag_callback(
        option.names, [&option] { option.take(""); }, option.help);
    return;
  }
  // CLI11's own conversions would read "[a,b]" as a list and an empty value as none.
  const auto take_all = [&option](const CLI::results_t& texts) {
    for (const std::string& text : texts) {
      if (takes_paths(option)) refuse_unexpanded_home(text);
      option.take(text);
    }
    return true;
  };
  CLI::Option* added = app.add_option(option.names, take_all, option.help);
  added->type_name(option.placeholder);
  if (option.is_repeatable) added->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

std::string footer(const Usage& usage) {
  std::string text = usage.notes.empty() ? "" : usage.notes + "\n\n";
  text += "Examples:";
  for (const std::string& example : usage.examples) text += fmt::format("\n  {}", example);
  return text;
}

// Shows the operands, of which CLI11 is not told.
class HelpFormatter final : public CLI::Formatter {
 public:
  explicit HelpFormatter(std::optional<Option> operands) : operands_(std::move(operands)) {
    column_width(help_column);
  }

  std::string make_usage(const CLI::App* app, std::string name) const override {
    std::string line = Formatter::make_usage(app, std::move(name));
    if (!operands_) return line;
    return fmt::format("{} {}\n\n{}\n", trimmed(line), operands_->placeholder, operands_->help);
  }

 private:
  std::optional<Option> operands_;
};

// Operands are taken from what no option claims, since a positional list would split "[a,b]".
void take_operands(const CLI::App& app, const Usage& usage, Words typed, Words tail) {
  std::vector<std::string> words = app.remaining();
  words.insert(words.end(), tail.begin(), tail.end());
  bool options_have_ended = false;
  for (const std::string& word : words) {
    if (!options_have_ended && word == "--") {
      options_have_ended = true;
    } else if (!options_have_ended && word.starts_with('-')) {
      std::vector<std::string> known;
      for (const CLI::Option* option : app.get_options()) known.push_back(option->get_name());
      throw UsageError(fmt::format("{} is not an option. See 'chunkrun {} --help'.{}", quote(word),
                                   app.get_name(),
                                   suggestion(word.substr(0, word.find('=')), known)));
    } else if (usage.operands) {
      if (takes_paths(*usage.operands)) {
        refuse_unexpanded_home(word);
        refuse_stray_word(word, typed);
      }
      usage.operands->take(word);
    } else {
      refuse_stray_word(word, typed);
      throw UsageError(
          fmt::format("{0} takes only options, and {1} is not one. See 'chunkrun {0} "
                      "--help'.",
                      app.get_name(), quote(word)));
    }
  }
}

std::string typed_command(int argc, const char* const* argv) {
  std::string line = "chunkrun";
  for (int i = 1; i < argc; ++i) line += fmt::format(" {}", shell_word(argv[i]));
  return line;
}

void add_subcommand(CLI::App& app, const Subcommand& subcommand, Words typed, Words tail,
                    Action& chosen) {
  CLI::App* parser = app.add_subcommand(subcommand.name, subcommand.summary);
  for (const Option& option : subcommand.usage.options) add_option(*parser, option);
  parser->formatter(std::make_shared<HelpFormatter>(subcommand.usage.operands));
  parser->footer(footer(subcommand.usage));
  parser->allow_extras()->callback([parser, &subcommand, typed, tail, &chosen] {
    take_operands(*parser, subcommand.usage, typed, tail);
    chosen = subcommand.action;
  });
}

}  // namespace

Action parse_command_line(const std::vector<Subcommand>& subcommands, int argc,
                          const char* const* argv) {
  CLI::App app("Runs stencil simulations on grids larger than a GPU's memory.", "chunkrun");
  app.set_version_flag("--version", "chunkrun " CHUNKRUN_VERSION);
  app.require_subcommand(0, 1);
  app.footer("'chunkrun SUBCOMMAND --help' shows its options and some examples.");
  // At "--", CLI11 would leave the subcommand.
  const Words tail(std::find(argv, argv + argc, std::string_view("--")), argv + argc);
  Action chosen;
  std::vector<std::string> names;
  for (const Subcommand& subcommand : subcommands) {
    add_subcommand(app, subcommand, Words(argv, argv + argc), tail, chosen);
    names.push_back(subcommand.name);
    if (subcommand.usage.command_line != nullptr)
      *subcommand.usage.command_line = typed_command(argc, argv);
  }
  if (argc > 1 && argv[1][0] != '-' && !contains(names, argv[1])) {
    throw UsageError(fmt::format("{} is not a subcommand. See 'chunkrun --help'.{}", quote(argv[1]),
                                 suggestion(argv[1], names)));
  }
  try {
    app.parse(argc - static_cast<int>(tail.size()), argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return {};
  } catch (const CLI::ParseError& error) {
    const std::vector<CLI::App*> used = app.get_subcommands();
    throw UsageError(fmt::format("{}. See 'chunkrun {}--help'.", printable(error.what()),
                                 used.empty() ? "" : used.front()->get_name() + " "));
  }
  if (!chosen) {
    throw UsageError(
        fmt::format("give a subcommand: {}. See 'chunkrun --help'.", fmt::join(names, ", ")));
  }
  return chosen;
}

}  // namespace chunkrun::tool
