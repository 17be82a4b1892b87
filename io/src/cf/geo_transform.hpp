#pragma once

#include <chunkrun/core/geometry.hpp>
#include <chunkrun/core/slice.hpp>
#include <chunkrun/io/metadata.hpp>

namespace chunkrun {

/// Evenly spaced cells along one axis.
struct CellLine {
  /// The outer edge of the first cell.
  double edge = 0;
  double step = 1;

  double centre(std::int64_t index) const {
    return edge + (static_cast<double>(index) + 0.5) * step;
  }
  /// Whether `count` cells have those centres at their ends, to within `tolerance`.
  bool runs_between(double first, double last, std::int64_t count, double tolerance) const;
};

/// GDAL's map from a grid's columns and rows to the ground, in GDAL's order. Grid mappings hold it
/// as the attribute `GeoTransform`, which is all that places a rotated grid.
struct GeoTransform {
  double x = 0;
  double x_by_col = 1;
  double x_by_row = 0;
  double y = 0;
  double y_by_col = 0;
  double y_by_row = 1;

  /// With `is_transposed`, x runs down the rows.
  static GeoTransform of(CellLine rows, CellLine cols, bool is_transposed);

  double determinant() const { return x_by_col * y_by_row - x_by_row * y_by_col; }
  /// Whether it is finite, and gives the cells an area.
  bool is_valid() const;
  bool is_transposed() const { return x_by_col == 0 && y_by_row == 0; }
  /// Whether no coordinate of one axis can describe it.
  bool is_rotated() const { return !is_transposed() && (x_by_row != 0 || y_by_col != 0); }

  /// These two are for one that is not rotated.
  CellLine rows() const { return is_transposed() ? CellLine{x, x_by_row} : CellLine{y, y_by_row}; }
  CellLine cols() const { return is_transposed() ? CellLine{y, y_by_col} : CellLine{x, x_by_col}; }

  /// That of a slice, whose cells keep their centres.
  GeoTransform sliced(const AxisRange& rows, const AxisRange& cols) const;
  /// That of a grid with a cell for each block of this one's.
  GeoTransform scaled(Shape block) const;
  /// Whether those axes' coordinates, if they have any, are at its cells' centres.
  bool fits(const std::vector<Companion>& companions, const Dimension& rows,
            const Dimension& cols) const;
  /// Whether the two put a grid of that size in one place, to a hundredth of a cell.
  bool agrees_with(const GeoTransform& other, std::int64_t rows, std::int64_t cols) const;

  Attribute attribute() const;
};

/// Empty unless the attributes have a valid one.
std::optional<GeoTransform> transform_in(const Attributes& attributes);

}  // namespace chunkrun
