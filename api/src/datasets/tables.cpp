#include <fmt/format.h>
#include <fmt/ranges.h>

#include <chunkrun/api/datasets.hpp>
#include <chunkrun/core/text.hpp>
#include <cmath>

#include "datasets/read_inputs.hpp"

namespace chunkrun {
namespace {

Stencil::Table table_in(const InputDataset& input, const std::string& name, bool is_for_volumes) {
  const std::vector<std::int64_t> sides = input.sides();
  const Shape stack{input.slice_count() * input.shape().rows, input.shape().cols};
  if (sides.size() > (is_for_volumes ? 3 : 2) || stack.cells() > Stencil::most_table_values) {
    throw UsageError(
        fmt::format("{} is {}, but the table {} can have one or two axes, or three in a volume "
                    "stencil, and {} values. Take a slice of it.",
                    input.label(), fmt::join(sides, "x"), quote(name), Stencil::most_table_values));
  }
  std::vector<double> values(static_cast<std::size_t>(stack.cells()));
  input.stacked_source(ElementType::float64, 0, input.slice_count())
      ->read(Box::of(stack), values.data());
  return {name, sides, std::move(values)};
}

}  // namespace

std::vector<std::filesystem::path> read_tables(Stencil& stencil,
                                               const std::vector<DatasetSpec>& specs,
                                               ReadOptions options) {
  options.precision = ElementType::float64;
  std::vector<std::filesystem::path> files;
  for (const DatasetSpec& spec : specs) {
    if (spec.field.empty()) {
      throw UsageError(fmt::format("{} needs the name of its table, as in NAME=FILE:/DATASET.",
                                   quote(spec.file.string())));
    }
    if (std::ranges::count(specs, spec.field, &DatasetSpec::field) > 1)
      throw UsageError(fmt::format("the table {} is given twice.", quote(spec.field)));
    const ReadInputs read({spec}, options, 1);
    const InputDataset& input = read.inputs.front();
    Stencil::Table table = table_in(input, spec.field, stencil.is_volume());
    if (options.on_warning &&
        std::ranges::any_of(table.values, [](double value) { return std::isnan(value); })) {
      options.on_warning(fmt::format("{} has missing values, which are NaN in the table {}.",
                                     input.label(), quote(spec.field)));
    }
    stencil.set_table(std::move(table));
    std::ranges::copy(input.files(), std::back_inserter(files));
  }
  return files;
}

}  // namespace chunkrun
