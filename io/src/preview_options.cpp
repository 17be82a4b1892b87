#include <fmt/core.h>

#include <chunkrun/core/text.hpp>
#include <chunkrun/io/preview_options.hpp>
#include <cmath>

namespace chunkrun {
namespace {

// Enough to place ticks within a pixel where coordinates are unevenly spaced.
constexpr std::int64_t most_marks = 256;

template <class Value>
const Value* find_attribute(const Attributes& attributes, std::string_view name) {
  for (const Attribute& attribute : attributes) {
    if (attribute.name == name) return std::get_if<Value>(&attribute.value);
  }
  return nullptr;
}

std::string text_of(const Attributes& attributes, std::string_view name) {
  const auto* text = find_attribute<std::string>(attributes, name);
  return text == nullptr ? "" : std::string(trimmed(*text));
}

double number_of(const Attributes& attributes, std::string_view name, double otherwise) {
  const auto* numbers = find_attribute<Numbers>(attributes, name);
  if (numbers == nullptr || numbers->bytes.empty()) return otherwise;
  double value = 0;
  convert_cells(numbers->bytes.data(), numbers->type, 1, &value);
  return value;
}

PreviewAxis axis_of(const Companion& coordinate) {
  const std::string units = text_of(coordinate.attributes, "units");
  PreviewAxis axis{units.empty() ? coordinate.name
                                 : fmt::format("{} ({})", coordinate.name, units)};
  const double scale = number_of(coordinate.attributes, "scale_factor", 1);
  const double offset = number_of(coordinate.attributes, "add_offset", 0);
  const std::int64_t size = coordinate.dimensions.front().size;
  const std::int64_t count = std::min(size, most_marks);
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t index = i * (size - 1) / std::max<std::int64_t>(1, count - 1);
    std::uint64_t stored = 0;
    coordinate.read(index, 1, &stored);
    double value = 0;
    convert_cells(&stored, coordinate.type, 1, &value);
    axis.marks.push_back({index, value * scale + offset});
  }
  return axis;
}

void describe_axis(const Dimension& dimension, const Metadata& metadata, PreviewAxis& axis) {
  if (dimension.name.empty()) return;
  axis.label = fmt::format("{} ({})", dimension.name, axis.label);
  for (const Companion& companion : metadata.companions) {
    if (companion.name == dimension.name && companion.dimensions.size() == 1)
      axis = axis_of(companion);
  }
}

}  // namespace

PreviewOptions preview_options_for(const std::string& name, const Metadata& metadata,
                                   const std::optional<CellSizes>& cell_sizes) {
  const std::string last_name = name.substr(name.rfind('/') + 1);
  PreviewOptions options{.title = text_of(metadata.attributes, "long_name"),
                         .units = text_of(metadata.attributes, "units")};
  if (options.title.empty()) options.title = last_name;
  // HDF-EOS spells it so.
  if (options.units.empty()) options.units = text_of(metadata.attributes, "Units");
  if (last_name == "hillshade") options.colormap = Colormap::gray;
  if (last_name == "aspect") options.colormap = Colormap::cyclic;
  if (const std::size_t rank = metadata.dimensions.size(); rank >= 2) {
    describe_axis(metadata.dimensions[rank - 2], metadata, options.y);
    describe_axis(metadata.dimensions[rank - 1], metadata, options.x);
  }
  if (cell_sizes) {
    const double dx = cell_sizes->dx.at(cell_sizes->dx.size() / 2);
    const double dy = cell_sizes->dy.at(cell_sizes->dy.size() / 2);
    options.rows_rise = dy > 0;
    if (std::isnormal(dy / dx)) options.cell_aspect = std::abs(dy / dx);
  }
  return options;
}

}  // namespace chunkrun
