#pragma once

#include <chunkrun/chunkrun.hpp>
#include <optional>
#include <string>
#include <vector>

#include "usage.hpp"

/// Options that several subcommands share, as they were typed, and what they mean.
namespace chunkrun::tool {

/// How a subcommand that needs no device divides the host's budget.
struct HostBudget {
  std::int64_t cache_bytes = 0;  ///< For the inputs' decoded chunks.
  std::int64_t block_bytes = 0;  ///< For the blocks being read.
  std::int64_t spare_bytes = 0;  ///< The other half.
};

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
  /// The same options as describe_budgets(), for a subcommand that needs no device.
  void describe_host_only(Usage& usage);

  /// Finds the devices, and warns if a better one is hidden or one of these is inexact.
  ManagerOptions manager_options() const;
  /// The same with smaller budgets, for a pass that uses each tile once.
  ManagerOptions one_pass_options(std::int64_t cache_bytes = 0) const;
  /// Looks for no device.
  HostBudget host_only_budget() const;
  std::optional<std::int64_t> host_bytes() const;
};

/// How outputs are stored.
struct StorageArguments {
  std::optional<std::string> dtype;
  std::string compress = "none";

  void describe(Usage& usage, std::string_view default_type);
  std::optional<ElementType> type() const;
  Compression compression() const;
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

/// Takes one value of --set. Throws UsageError.
void apply_setting(std::string_view setting, Stencil& stencil);

/// Throws UsageError if the value of -o is an option, which means that the file was left out.
void require_file_name(const std::string& output);

/// Describes --json and --quiet.
void describe_report_flags(Usage& usage, bool& json, bool& quiet);

void warn(const std::string& message);

}  // namespace chunkrun::tool
