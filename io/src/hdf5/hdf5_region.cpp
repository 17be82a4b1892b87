#include "hdf5/hdf5_region.hpp"

#include <algorithm>
#include <array>

#include "libhdf5/hdf5_storage.hpp"

namespace chunkrun::hdf5 {

using PerAxis = std::array<hsize_t, H5S_MAX_RANK>;

Region::Region(Id space) {
  const H5S_sel_type kind = H5Sget_select_type(space.get());
  if (kind == H5S_SEL_ALL) return;
  if (kind != H5S_SEL_HYPERSLABS || check(H5Sis_regular_hyperslab(space.get())) == 0) {
    irregular_ = std::move(space);
    return;
  }
  PerAxis start{};
  PerAxis stride{};
  PerAxis count{};
  PerAxis block{};
  check(H5Sget_regular_hyperslab(space.get(), start.data(), stride.data(), count.data(),
                                 block.data()));
  const auto rank = static_cast<std::size_t>(check(H5Sget_simple_extent_ndims(space.get())));
  for (std::size_t axis = 0; axis < rank; ++axis)
    axes_.push_back({start[axis], std::max<hsize_t>(stride[axis], 1), count[axis],
                     std::max<hsize_t>(block[axis], 1)});
}

std::optional<std::size_t> Region::unlimited_axis() const {
  for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
    if (axes_[axis].count == H5S_UNLIMITED || axes_[axis].block == H5S_UNLIMITED) return axis;
  }
  return std::nullopt;
}

std::int64_t Region::places_before(std::int64_t end) const {
  const Axis& axis = axes_.at(unlimited_axis().value());
  const hsize_t length = std::max(static_cast<hsize_t>(end), axis.start) - axis.start;
  if (axis.block == H5S_UNLIMITED) return static_cast<std::int64_t>(length);
  return static_cast<std::int64_t>(length / axis.stride * axis.block +
                                   std::min(length % axis.stride, axis.block));
}

std::int64_t Region::end_of_places(std::int64_t count) const {
  if (count == 0) return 0;
  const Axis& axis = axes_.at(unlimited_axis().value());
  const auto last = static_cast<hsize_t>(count - 1);
  return static_cast<std::int64_t>(axis.start + last / axis.block * axis.stride +
                                   last % axis.block + 1);
}

Region Region::block(std::int64_t index) const {
  Region one;
  one.axes_ = axes_;
  Axis& axis = one.axes_.at(unlimited_axis().value());
  axis.start += static_cast<hsize_t>(index) * axis.stride;
  axis.count = 1;
  return one;
}

std::int64_t Region::end_along(std::size_t axis) const {
  if (irregular_ && H5Sget_select_type(irregular_.get()) != H5S_SEL_NONE) {
    PerAxis first{};
    PerAxis last{};
    check(H5Sget_select_bounds(irregular_.get(), first.data(), last.data()));
    return static_cast<std::int64_t>(last.at(axis) + 1);
  }
  if (axis >= axes_.size()) return 0;
  const Axis& own = axes_[axis];
  return static_cast<std::int64_t>(own.start + (own.count - 1) * own.stride + own.block);
}

Id Region::in(const Sides& sides, std::int64_t end) const {
  Id space = space_of(sides, all_of(sides));
  if (!irregular_ && axes_.empty()) return space;
  const std::size_t rank =
      irregular_ ? static_cast<std::size_t>(check(H5Sget_simple_extent_ndims(irregular_.get())))
                 : axes_.size();
  if (rank != sides.size())
    throw Failure("a virtual source has another number of axes than its mapping");
  if (irregular_) {
    Id copy(H5Scopy(irregular_.get()));
    check(H5Sextent_copy(copy.get(), space.get()));
    return copy;
  }
  PerAxis start{};
  PerAxis stride{};
  PerAxis count{};
  PerAxis block{};
  PerAxis limit{};
  for (std::size_t axis = 0; axis < rank; ++axis) {
    Axis own = axes_[axis];
    limit[axis] = static_cast<hsize_t>(axis == unlimited_axis() ? end : sides[axis]);
    const hsize_t length = std::max(limit[axis], own.start) - own.start;
    if (own.count == H5S_UNLIMITED) own.count = (length + own.stride - 1) / own.stride;
    if (own.block == H5S_UNLIMITED) own.block = length;
    start[axis] = own.start;
    stride[axis] = own.stride;
    count[axis] = own.count;
    block[axis] = own.block;
  }
  check(H5Sselect_hyperslab(space.get(), H5S_SELECT_SET, start.data(), stride.data(), count.data(),
                            block.data()));
  // The last block may be incomplete.
  if (unlimited_axis())
    check(H5Sselect_hyperslab(space.get(), H5S_SELECT_AND, PerAxis{}.data(), nullptr, limit.data(),
                              nullptr));
  return space;
}

}  // namespace chunkrun::hdf5
