#include "datasets/read_inputs.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <chunkrun/core/text.hpp>

#include "datasets/host_shares.hpp"

namespace chunkrun {

ReadInputs::ReadInputs(std::vector<DatasetSpec> given, const ReadOptions& options,
                       std::int64_t cache_parts, Takes takes)
    : specs(std::move(given)) {
  const Warn warn = once_each(options.on_warning);
  const InputOpener opener(specs, options.stop);
  const std::int64_t cache_bytes =
      input_cache_budget({.host_memory = options.host_memory}, cache_parts);
  for (const DatasetSpec& spec : specs) {
    const InputDataset input =
        opener.open(spec, {.raw = options.raw,
                           .most_cache_bytes = cache_bytes,
                           .scratch = scratch_folder_of({.scratch = options.scratch}),
                           .on_warning = warn,
                           .may_be_series = takes == Takes::series_too});
    const bool lines_up = !inputs.empty() && options.align == Align::automatic;
    inputs.push_back(lines_up ? input.lined_up_with(inputs.front(), warn) : input);
    type = std::max(type, compute_type_for(input.stored_type()));
  }
  type = options.precision.value_or(type);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    // A user who gives a precision is not warned that it is too low.
    for (const std::string& warning :
         inputs[i].warnings(options.precision ? std::nullopt : std::optional(type)))
      warn(warning);
    const SharedStep* held = opener.shared_step(specs[i]);
    infos.push_back({inputs[i].dataset(), inputs[i].sides(), type,
                     held != nullptr ? std::optional(held->step()) : std::nullopt});
  }
}

std::shared_ptr<TileSource> grid_source(const InputDataset& input, ElementType type,
                                        bool is_volume) {
  if (!is_volume) return input.source(type);
  const std::vector<std::int64_t> sides = input.sides();
  if (sides.size() >= 3 && sides[sides.size() - 3] == input.slice_count())
    return input.volume_source(type, input.slice_count(), 0);
  throw UsageError(
      fmt::format("{} is {}, but {}", input.label(), fmt::join(sides, "x"),
                  input.slice_count() == 1
                      ? "a volume has three axes."
                      : "a grid has two axes or three. Give an index for each of the others."));
}

void ReadInputs::require_one_slice(std::size_t index, std::string_view reason) const {
  const InputDataset& input = inputs[index];
  const DatasetSpec& spec = specs[index];
  if (input.slice_count() == 1) return;
  std::string indices;
  for (std::size_t axis = 2; axis < input.sides().size(); ++axis) indices += "0,";
  const std::string example =
      fmt::format("{}:{}[{}:,:]", spec.file.string(), input.dataset(), indices);
  throw UsageError(
      fmt::format("{} is {}, and {}. Give an index for each axis but two{}.",
                  quote(input.dataset() + spec.slice.text()), fmt::join(input.sides(), "x"), reason,
                  spec.slice.empty() ? fmt::format(", as in {}", quote(example)) : ""));
}

}  // namespace chunkrun
