#include <fmt/format.h>

#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/io/attribute_values.hpp>
#include <chunkrun/io/preview_options.hpp>
#include <cmath>

#include "cf/cf_decoding.hpp"
#include "dataset/input_file.hpp"

namespace chunkrun {
namespace {

// Enough to place ticks within a pixel where coordinates are unevenly spaced.
constexpr std::int64_t most_marks = 256;

PreviewAxis axis_of(const Companion& coordinate) {
  const std::string units = units_in(coordinate.attributes);
  PreviewAxis axis{units.empty() ? coordinate.name
                                 : fmt::format("{} ({})", coordinate.name, units)};
  const CfDecoding decoding(coordinate.attributes, coordinate.type);
  const std::int64_t size = coordinate.dimensions.front().size;
  const std::int64_t count = std::min(size, most_marks);
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t index = i * (size - 1) / std::max<std::int64_t>(1, count - 1);
    std::uint64_t stored = 0;
    coordinate.read(index, 1, &stored);
    double value = 0;
    decoding.decode(&stored, 1, &value);
    axis.marks.push_back({index, value});
  }
  return axis;
}

void describe_axis(const Dimension& dimension, const Metadata& metadata, PreviewAxis& axis) {
  if (dimension.name.empty()) return;
  // It is not called a row or a column, since in a section it may run through planes.
  axis.label = fmt::format("{} (index)", dimension.name);
  for (const Companion& companion : metadata.companions) {
    if (companion.name == dimension.name && companion.dimensions.size() == 1 && !companion.texts)
      axis = axis_of(companion);
  }
}

void check_side(std::int64_t side) {
  if (side >= least_picture_side && side <= most_picture_side) return;
  throw UsageError(fmt::format("a picture's sides must be from {} to {} pixels, not {}.",
                               least_picture_side, most_picture_side, side));
}

void check_range(ColourLimit low, ColourLimit high) {
  for (const ColourLimit& limit : {low, high}) {
    if (!std::isfinite(limit.value)) throw UsageError("a picture's range must be finite.");
    if (limit.is_percentile && (limit.value < 0 || limit.value > 100))
      throw UsageError("a percentile in a picture's range must be from 0% to 100%.");
  }
  if (low.is_percentile == high.is_percentile && low.value >= high.value)
    throw UsageError("a picture's range must go from a lower value to a higher one.");
}

}  // namespace

void check_picture(const PreviewOptions& options) {
  check_side(options.size ? options.size->rows : options.longest_side);
  check_side(options.size ? options.size->cols : options.longest_side);
  if (options.range) check_range(options.range->first, options.range->second);
}

PreviewOptions preview_options_for(const std::string& name, const Metadata& metadata,
                                   const std::optional<CellSizes>& cell_sizes) {
  const std::string last_name = base_name(name);
  PreviewOptions options{.title = std::string(trimmed(text_in(metadata.attributes, "long_name"))),
                         .units = units_in(metadata.attributes)};
  if (options.title.empty()) options.title = last_name;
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
