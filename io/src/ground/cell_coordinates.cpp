#include "ground/cell_coordinates.hpp"

#include <algorithm>
#include <chunkrun/core/computed_source.hpp>
#include <chunkrun/core/units.hpp>

namespace chunkrun {
namespace {

// Unlike is_transposed(), it needs only one axis to say so, as in a section of (lon, time).
bool has_x_down_rows(const GridAxes& axes) {
  const Direction rows = axes.rows().direction;
  const Direction cols = axes.cols().direction;
  return rows != cols && (rows == Direction::east || cols == Direction::north);
}

RowFormula along_axis(const GridAxis& axis, bool is_rows) {
  // It is read whole, and a sparse file may declare any length.
  if (!axis.coordinate || axis.range.count > std::int64_t{1} << 25) return nullptr;
  return [values = read_values(*axis.coordinate, {axis.range}), is_rows](
             std::int64_t row, std::int64_t first_col, std::span<double> cells) {
    if (is_rows) {
      std::ranges::fill(cells, values[static_cast<std::size_t>(row)]);
    } else {
      std::copy_n(values.begin() + first_col, cells.size(), cells.begin());
    }
  };
}

RowFormula by_transform(const GeoTransform& map, Direction direction) {
  const bool is_x = direction == Direction::east;
  const double corner = is_x ? map.x : map.y;
  const CellLine cols{0, is_x ? map.x_by_col : map.y_by_col};
  const CellLine rows{0, is_x ? map.x_by_row : map.y_by_row};
  return [=](std::int64_t row, std::int64_t col, std::span<double> cells) {
    for (double& cell : cells) cell = corner + cols.centre(col++) + rows.centre(row);
  };
}

// Null unless it has the grid's two axes in their order, and is the same for every slice.
RowFormula by_cell(const Coordinate& coordinate, const Selection& of_dataset) {
  const std::vector<std::size_t> kept = kept_axes(of_dataset);
  const auto place_of = [&](std::size_t axis) {
    return static_cast<std::size_t>(std::ranges::find(coordinate.axes, axis) -
                                    coordinate.axes.begin());
  };
  const std::size_t down = place_of(kept[kept.size() - 2]);
  const std::size_t across = place_of(kept.back());
  if (down >= across || across == coordinate.axes.size()) return nullptr;
  Selection all;
  for (const std::size_t axis : coordinate.axes) all.push_back(of_dataset[axis]);
  if (product_of(counts_of(all)) != all[down].count * all[across].count) return nullptr;

  const std::shared_ptr<const Variable>& variable = coordinate.variable;
  const std::shared_ptr<CellReader> reader = variable->open_reader(ascending(all), 16 * mebibyte);
  const CfDecoding decoding(variable->attributes(), *variable->type, variable->has_default_fill);
  return [=](std::int64_t row, std::int64_t first_col, std::span<double> cells) {
    Selection part = all;
    part[down] = part_of(all[down], row, 1);
    part[across] = part_of(all[across], first_col, std::ssize(cells));
    std::ranges::copy(read_values(*variable, *reader, decoding, part), cells.begin());
  };
}

RowFormula formula_for(const GridAxes& axes, Direction direction) {
  const std::optional<GeoTransform> transform = axes.transform();
  if (transform && transform->is_rotated()) return by_transform(*transform, direction);
  const bool is_rows = has_x_down_rows(axes) == (direction == Direction::east);
  if (RowFormula formula = along_axis(is_rows ? axes.rows() : axes.cols(), is_rows)) return formula;
  if (transform) return by_transform(*transform, direction);
  for (const Coordinate& coordinate : axes.coordinates()) {
    const Variable& variable = *coordinate.variable;
    if (!variable.type ||
        direction_of(base_name(variable.path), variable.attributes()) != direction)
      continue;
    if (RowFormula formula = by_cell(coordinate, axes.cells().selection)) return formula;
  }
  return nullptr;
}

}  // namespace

std::shared_ptr<TileSource> cell_coordinates(const GridAxes& axes, Direction direction,
                                             ElementType type) {
  RowFormula formula = formula_for(axes, direction);
  if (!formula) return nullptr;
  return computed_source({axes.rows().range.count, axes.cols().range.count}, type,
                         std::move(formula));
}

}  // namespace chunkrun
