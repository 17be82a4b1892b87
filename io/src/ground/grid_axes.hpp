#pragma once

#include <mutex>

#include "cf/coordinates.hpp"
#include "cf/find_dataset.hpp"
#include "ground/grid_mapping.hpp"
#include "ground/proj_library.hpp"

namespace chunkrun {

enum class Direction { unknown, east, north, other };

/// Of a coordinate, or of a dimension that has none and so no attributes.
Direction direction_of(const std::string& name, const Attributes& attributes);

/// Whether a coordinate's units, or else its name, say that it is in degrees.
bool is_in_degrees(const std::string& name, const Attributes& attributes);

/// What a coordinate's numbers measure.
struct AxisUnit {
  bool is_degrees = false;
  /// In one unit. For degrees, along a great circle.
  double metres = 1;
  /// Whether nothing said so, so that the unit is a guess.
  bool is_assumed = false;
};

/// One of the axes that a slice leaves.
struct GridAxis {
  /// Its dimension's, or its coordinate's. Empty if it has neither.
  std::string name;
  Direction direction = Direction::unknown;
  AxisRange range;
  /// Whether the slice says anything of it.
  bool is_named = false;
  /// Null if it has none of one axis.
  std::shared_ptr<const Variable> coordinate;
};

/// Where a dataset's cells lie, as far as its file says. The file and the cells must outlive it.
class GridAxes {
 public:
  GridAxes(const InputFile& file, const SelectedCells& cells);

  const InputFile& file() const { return file_; }
  const SelectedCells& cells() const { return cells_; }
  const std::vector<Coordinate>& coordinates() const { return coordinates_; }
  const GridMapping& mapping() const { return mapping_; }

  const std::vector<GridAxis>& all() const { return axes_; }
  const GridAxis& rows() const { return axes_[axes_.size() - 2]; }
  const GridAxis& cols() const { return axes_.back(); }

  /// Whether the grid is stored as (x, y).
  bool is_transposed() const {
    return rows().direction == Direction::east && cols().direction == Direction::north;
  }

  /// Empty unless the axis has a coordinate in degrees or a length. It may load PROJ.
  std::optional<AxisUnit> unit_of(const GridAxis& axis) const;

  /// The same for numbers that only the mapping describes.
  std::optional<AxisUnit> unit_of_mapping() const;

  /// The mapping's, for the cells that the slice takes. Empty if that drops one of its axes.
  std::optional<GeoTransform> transform() const;

  /// The metres in one unit of the cells' values, if the file says. It may load PROJ.
  std::optional<double> metres_in_value() const;

  /// All of a coordinate's values, before the slice. Empty if there is none, or any is missing.
  static std::vector<double> values_of(const GridAxis& axis);

  /// A warning if the last two axes do not look like the grid's.
  std::optional<std::string> order_warning() const;

 private:
  GridAxis describe(std::size_t axis, const std::string& dimension) const;
  const std::optional<proj::Units>& system_units() const;
  AxisUnit degrees() const;
  bool looks_like_degrees() const;

  const InputFile& file_;
  const SelectedCells& cells_;
  std::vector<Coordinate> coordinates_;
  GridMapping mapping_;
  std::vector<GridAxis> axes_;
  mutable std::mutex mutex_;
  mutable std::optional<std::optional<proj::Units>> system_units_;
};

}  // namespace chunkrun
