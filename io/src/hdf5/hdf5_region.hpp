#pragma once

#include <optional>
#include <vector>

#include "dataset/selection.hpp"
#include "libhdf5/hdf5_api.hpp"

namespace chunkrun::hdf5 {

/// One side of a virtual dataset's mapping. libhdf5 takes kilobytes for each selection, so the
/// usual kind is kept as a few numbers. The caller holds a Lock. Throws Failure.
class Region {
 public:
  explicit Region(Id space);

  /// The axis along which it goes on for as long as there are cells, if any.
  std::optional<std::size_t> unlimited_axis() const;

  /// These three are about that axis: how many places it takes before `end`, where the first
  /// `count` of those end, and just one of its blocks.
  std::int64_t places_before(std::int64_t end) const;
  std::int64_t end_of_places(std::int64_t count) const;
  Region block(std::int64_t index) const;

  /// One past its last place along an axis that is not unlimited, unless it is of all the cells.
  std::int64_t end_along(std::size_t axis) const;

  /// Selected in a space with those sides. Along an unlimited axis it stops at `end`.
  Id in(const Sides& sides, std::int64_t end) const;

 private:
  struct Axis {
    hsize_t start;
    hsize_t stride;
    hsize_t count;
    hsize_t block;
  };

  Region() = default;

  /// Both are empty for a selection of all the cells.
  std::vector<Axis> axes_;
  Id irregular_;
};

}  // namespace chunkrun::hdf5
