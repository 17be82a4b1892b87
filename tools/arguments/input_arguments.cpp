#include "arguments/input_arguments.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace chunkrun::tool {

void InputArguments::describe(Usage& usage, std::string placeholder, std::string help) {
  usage.words(std::move(placeholder), words, std::move(help));
  usage.flag("--raw", raw, "Takes stored numbers as they are, ignoring fill values and packing");
  usage
      .text("--precision", "TYPE", precision,
            "The type in which cells are decoded: float32 or float64")
      .offers = precision_choices().names();
}

void InputArguments::require(std::size_t count, std::string_view subcommand) const {
  if (words.size() == count) return;
  throw UsageError(
      fmt::format("{} takes {}, as FILE[:/DATASET][SLICE], but was given {}.", subcommand,
                  count == 1 ? "one input" : fmt::format("{} inputs", count), words.size()));
}

InputOpener InputArguments::opener(const std::stop_token& stop) const {
  std::vector<DatasetSpec> specs;
  specs.reserve(words.size());
  for (const std::string& word : words) specs.push_back(DatasetSpec::parse(word));
  return {specs, stop};
}

Hdf5Input InputArguments::open(const InputOpener& opener, std::size_t index,
                               std::int64_t most_cache_bytes) const {
  return opener.open(DatasetSpec::parse(words.at(index)),
                     {.raw = raw, .most_cache_bytes = most_cache_bytes});
}

std::optional<std::int64_t> InputArguments::step(const InputOpener& opener,
                                                 std::size_t index) const {
  const SharedStep* held = opener.shared_step(DatasetSpec::parse(words.at(index)));
  return held == nullptr ? std::nullopt : std::optional(held->step());
}

ElementType InputArguments::settle_type(const std::vector<Hdf5Input>& opened) const {
  // Packed values are decoded as a run on all of the inputs would decode them.
  ElementType type = ElementType::float32;
  for (const Hdf5Input& input : opened)
    type = std::max(type, compute_type_for(input.stored_type()));
  const Warn warn_once = once_each(warn);
  for (const Hdf5Input& input : opened) {
    for (const std::string& warning :
         input.warnings(precision ? std::nullopt : std::optional(type)))
      warn_once(warning);
  }
  return precision ? precision_choices().choose("--precision", *precision) : type;
}

std::string format_sides(const std::vector<std::int64_t>& sides) {
  return fmt::format("{}", fmt::join(sides, "x"));
}

}  // namespace chunkrun::tool
