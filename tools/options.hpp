#pragma once

#include <chunkrun/chunkrun.hpp>
#include <optional>
#include <string>
#include <vector>

#include "usage.hpp"

/// Options that several subcommands share, as they were typed, and what they mean.
namespace chunkrun::tool {

struct DeviceArguments {
  std::string devices = "auto";
  std::optional<std::string> memory;
  std::optional<std::string> host_memory;
  std::optional<std::string> scratch;
  std::optional<std::string> tile;

  /// These describe --devices; that and the budgets; and those with --scratch and --tile.
  void describe_choice(Usage& usage);
  void describe_budgets(Usage& usage, std::string_view default_budget);
  void describe(Usage& usage, std::string_view default_budget);

  /// Finds the devices, and warns if a better one is hidden or one of these is inexact.
  ManagerOptions manager_options() const;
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

/// Where `text` is among `names`. Throws a UsageError that names `option`.
std::size_t index_of_choice(std::string_view option, std::string_view text,
                            const std::vector<std::string>& names);

/// The values that an option may take, by name.
template <class Value>
struct Choices {
  std::vector<std::pair<std::string, Value>> entries;

  std::vector<std::string> names() const {
    std::vector<std::string> names;
    names.reserve(entries.size());
    for (const auto& entry : entries) names.push_back(entry.first);
    return names;
  }

  Value choose(std::string_view option, std::string_view text) const {
    return entries[index_of_choice(option, text, names())].second;
  }
};

Choices<ElementType> precision_choices();

/// Describes --json and --quiet.
void describe_report_flags(Usage& usage, bool& json, bool& quiet);

void warn(const std::string& message);

}  // namespace chunkrun::tool
