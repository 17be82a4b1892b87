#include "commands/completion_scripts.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <chunkrun/core/text.hpp>

namespace chunkrun::tool {
namespace {

bool takes_files(const Option& option) {
  return option.placeholder.find("FILE") != std::string::npos;
}

bool takes_folders(const Option& option) {
  return option.placeholder.find("DIR") != std::string::npos;
}

std::vector<Option> options_of(const Subcommand& subcommand) {
  std::vector<Option> options(subcommand.usage.options.begin(), subcommand.usage.options.end());
  options.push_back({.names = "--help", .help = "Shows the options and some examples"});
  return options;
}

std::string with_backslashes(std::string_view text, std::string_view special) {
  std::string result;
  for (const char character : text) {
    if (special.find(character) != std::string_view::npos) result += '\\';
    result += character == '\n' ? ' ' : character;
  }
  return result;
}

std::string bash_offer(const Option& option) {
  return fmt::format("words='{}'{}{}", fmt::join(option.offers, " "),
                     takes_files(option) ? " paths=file" : "",
                     takes_folders(option) ? " paths=directory" : "");
}

std::string bash_case(const Subcommand& subcommand) {
  std::string text = fmt::format("    {})\n      case $previous in\n", subcommand.name);
  std::vector<std::string> names;
  for (const Option& option : options_of(subcommand)) {
    const std::vector<std::string_view> own = split(option.names, ',');
    names.insert(names.end(), own.begin(), own.end());
    if (!option.placeholder.empty())
      text += fmt::format("        {}) {} ;;\n", fmt::join(own, " | "), bash_offer(option));
  }
  const std::string options = bash_offer({.offers = names});
  const std::optional<Option>& operands = subcommand.usage.operands;
  return text + fmt::format("        *) {} ;;\n      esac ;;\n",
                            operands ? fmt::format("if [[ $current == -* ]]; then {}; else {}; fi",
                                                   options, bash_offer(*operands))
                                     : options);
}

std::string zsh_action(const Option& option) {
  const std::string words = fmt::format("({})", fmt::join(option.offers, " "));
  const char* paths = takes_folders(option) ? "_files -/" : "_files";
  if (!takes_files(option) && !takes_folders(option)) return option.offers.empty() ? " " : words;
  if (option.placeholder.starts_with("[NAME=]")) return "{compset -P '*='; _files}";
  if (option.offers.empty()) return paths;
  return fmt::format("{{compadd {}; {}}}", fmt::join(option.offers, " "), paths);
}

std::string zsh_case(const Subcommand& subcommand) {
  std::vector<std::string> specs;
  const auto value_of = [](const Option& option) {
    return fmt::format(":{}:{}", with_backslashes(option.placeholder, ":"), zsh_action(option));
  };
  for (const Option& option : options_of(subcommand)) {
    for (const std::string_view name : split(option.names, ',')) {
      const bool is_flag = option.placeholder.empty();
      specs.push_back(fmt::format("{}{}{}[{}]{}", option.is_repeatable ? "*" : "", name,
                                  !is_flag && name.starts_with("--") ? "=" : "",
                                  with_backslashes(option.help, "[]:\\"),
                                  is_flag ? "" : value_of(option)));
    }
  }
  if (subcommand.usage.operands)
    specs.push_back(fmt::format("*{}", value_of(*subcommand.usage.operands)));
  std::string text = fmt::format("    {}) _arguments", subcommand.name);
  for (const std::string& spec : specs)
    text += fmt::format(" \\\n      \"{}\"", with_backslashes(spec, "\"$`\\"));
  return text + " ;;\n";
}

std::string fish_quoted(std::string_view text) {
  return fmt::format("'{}'", with_backslashes(text, "'\\"));
}

std::string fish_values(const Option& option) {
  std::vector<std::string> words = option.offers;
  if (takes_folders(option)) words.emplace_back("(__fish_complete_directories)");
  return fmt::format("{}{}", takes_files(option) ? " -F" : " -f",
                     words.empty() ? "" : fmt::format(" -a '{}'", fmt::join(words, " ")));
}

}  // namespace

std::string bash_completion(const std::vector<Subcommand>& subcommands) {
  std::string names;
  std::string cases;
  for (const Subcommand& subcommand : subcommands) {
    names += subcommand.name + " ";
    cases += bash_case(subcommand);
  }
  return fmt::format(R"(_chunkrun() {{
  local at=$COMP_CWORD current=${{COMP_WORDS[COMP_CWORD]}} words='' paths='' subcommand=''
  # Bash makes a word of the = in --stencil=heat and in NAME=FILE.
  if [[ $current == = ]]; then
    current=''
  elif [[ ${{COMP_WORDS[at - 1]}} == = ]]; then
    at=$((at - 1))
  fi
  local previous=${{COMP_WORDS[at - 1]}}
  if [[ ${{COMP_WORDS[at]}} == = && $previous != -* ]] && ((at > 1)); then
    previous=${{COMP_WORDS[at - 2]}}
  fi
  ((COMP_CWORD == 1)) || subcommand=${{COMP_WORDS[1]}}
  case $subcommand in
    '') words='{}--help --version' ;;
{}  esac
  mapfile -t COMPREPLY < <(
    compgen -W "$words" -- "$current"
    [[ -z $paths ]] || compgen -A "$paths" -- "$current"
  )
  [[ -z $paths ]] || compopt -o filenames 2>/dev/null
  return 0
}}
complete -F _chunkrun chunkrun
)",
                     names, cases);
}

std::string zsh_completion(const std::vector<Subcommand>& subcommands) {
  std::string summaries;
  std::string cases;
  for (const Subcommand& subcommand : subcommands) {
    summaries += fmt::format("      \"{}:{}\"\n", subcommand.name,
                             with_backslashes(subcommand.summary, "\"$`\\"));
    cases += zsh_case(subcommand);
  }
  return fmt::format(R"(#compdef chunkrun
_chunkrun() {{
  if ((CURRENT == 2)); then
    local -a subcommands=(
{}    )
    _describe subcommand subcommands
    return
  fi
  shift words
  ((CURRENT--))
  case $words[1] in
{}  esac
}}
if [[ $funcstack[1] == _chunkrun ]]; then _chunkrun "$@"; else compdef _chunkrun chunkrun; fi
)",
                     summaries, cases);
}

std::string fish_completion(const std::vector<Subcommand>& subcommands) {
  std::string text = "complete -c chunkrun -f\n";
  for (const Subcommand& subcommand : subcommands) {
    text += fmt::format("complete -c chunkrun -n __fish_use_subcommand -a {} -d {}\n",
                        subcommand.name, fish_quoted(subcommand.summary));
    const std::string start =
        fmt::format("complete -c chunkrun -n '__fish_seen_subcommand_from {}'", subcommand.name);
    if (subcommand.usage.operands) text += start + fish_values(*subcommand.usage.operands) + "\n";
    for (const Option& option : options_of(subcommand)) {
      text += start;
      for (const std::string_view name : split(option.names, ',')) {
        text += name.starts_with("--") ? fmt::format(" -l {}", name.substr(2))
                                       : fmt::format(" -s {}", name.substr(1));
      }
      if (!option.placeholder.empty()) text += fmt::format(" -r{}", fish_values(option));
      text += fmt::format(" -d {}\n", fish_quoted(option.help));
    }
  }
  return text;
}

}  // namespace chunkrun::tool
