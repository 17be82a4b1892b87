#pragma once

#include <chunkrun/api/choices.hpp>
#include <chunkrun/api/json.hpp>
#include <chunkrun/chunkrun.hpp>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "arguments/usage.hpp"
#include "reporting/messages.hpp"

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
  /// The same options as describe_budgets(), for a subcommand that needs no device.
  void describe_host_only(Usage& usage);
  /// Just --scratch and --tile.
  void describe_tiles(Usage& usage);

  /// Finds the devices, and warns if a better one is hidden or one of these is inexact. `needs` is
  /// asked only if some device could not do all work.
  ManagerOptions manager_options(const std::function<DeviceNeeds()>& needs = nullptr) const;
  /// Looks for no device, but refuses a bad --device-memory too.
  std::optional<std::int64_t> host_bytes() const;
};

/// What an option of the form [NAME=]VALUE says for all outputs, and for those that it names.
template <class Value>
struct PerOutput {
  std::optional<Value> common;
  std::map<std::string, Value> by_name;
};

/// How outputs are stored.
struct StorageArguments {
  std::vector<std::string> dtypes;
  std::vector<std::string> nodata_values;
  std::string compress = "none";
  std::optional<std::string> format_name;

  void describe(Usage& usage, std::string_view default_type,
                std::string_view default_nodata = "NaN, or an integer that no cell has");
  PerOutput<ElementType> types() const;
  PerOutput<long double> nodata() const;
  Compression compression() const;
  std::optional<Format> format() const;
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

/// One of the library's choices, by name.
template <class Choice>
Choice choose(std::string_view option, std::string_view text) {
  return for_option(option, [&] { return parse_choice<Choice>(text); });
}

inline Seconds duration_of(std::string_view option, std::string_view text) {
  return for_option(option, [&] { return parse_duration(text); });
}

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
    return entries[for_option(option, [&] { return index_of_choice(text, names()); })].second;
  }
};

Choices<ElementType> precision_choices();

void describe_align(Usage& usage, std::string& target);
Align parse_align(std::string_view text);

struct Setting {
  std::string name;
  double value = 0;
};

/// Each takes one value of --set. Throws UsageError.
Setting parse_setting(std::string_view text);
void apply_setting(std::string_view text, Stencil& stencil);

void describe_tables(Usage& usage, std::vector<std::string>& target);
std::vector<DatasetSpec> parse_tables(const std::vector<std::string>& texts);

/// 0 if --seed was not given.
std::uint64_t parse_seed(const std::optional<std::string>& text);

/// Throws UsageError if the value of -o is an option, which means that the file was left out.
void require_file_name(const std::string& output);

/// Describes --json and --quiet.
void describe_report_flags(Usage& usage, bool& json, bool& quiet);

}  // namespace chunkrun::tool
