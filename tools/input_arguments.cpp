#include "input_arguments.hpp"

#include <fmt/format.h>

namespace chunkrun::tool {

void InputArguments::describe(Usage& usage, std::string placeholder, std::string help) {
  usage.words(std::move(placeholder), words, std::move(help));
  usage.flag("--raw", raw, "Takes stored numbers as they are, ignoring fill values and packing");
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

Shape InputArguments::chunk_shape(std::size_t index, const Hdf5Input& input) const {
  const DatasetSpec spec = DatasetSpec::parse(words.at(index));
  Shape shape{1, 1};
  if (spec.shared_job) return shape;
  for (const GridInfo& grid : describe_file(spec.file).grids) {
    if (grid.dataset != input.dataset() || grid.chunk.empty()) continue;
    const std::vector<AxisRange> ranges = spec.slice.resolve(grid.sides);
    for (std::size_t axis = 0; axis < ranges.size(); ++axis) {
      if (!ranges[axis].is_dropped)
        shape = {shape.cols, ceil_div(grid.chunk[axis], std::abs(ranges[axis].step))};
    }
  }
  return shape;
}

std::string format_sides(const std::vector<std::int64_t>& sides) {
  return fmt::format("{}", fmt::join(sides, "x"));
}

}  // namespace chunkrun::tool
