#include "arguments/input_arguments.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "arguments/slips.hpp"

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
  throw UsageError(fmt::format("{} takes {}, as FILE[:/DATASET][SLICE], but was given {}.{}",
                               subcommand,
                               count == 1 ? "one input" : fmt::format("{} inputs", count),
                               words.size(), words.size() > count ? pattern_hint(words) : ""));
}

ReadOptions InputArguments::options(const DeviceArguments& device,
                                    const std::stop_token& stop) const {
  ReadOptions options{
      .raw = raw, .host_memory = device.host_bytes(), .on_warning = warn, .stop = stop};
  if (precision) options.precision = precision_choices().choose("--precision", *precision);
  return options;
}

std::string format_sides(const std::vector<std::int64_t>& sides) {
  return fmt::format("{}", fmt::join(sides, "x"));
}

}  // namespace chunkrun::tool
