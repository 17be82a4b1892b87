#include "chunks/chunk_walk.hpp"

#include <chunkrun/core/geometry.hpp>

namespace chunkrun {

std::int64_t places_before(const AxisRange& range, std::int64_t limit) {
  if (limit <= range.start) return 0;
  return std::min(range.count, ceil_div(limit - range.start, range.step));
}

std::int64_t chunks_along(const AxisRange& range, std::int64_t chunk) {
  return std::min(range.count, range.at(range.count - 1) / chunk - range.start / chunk + 1);
}

ChunkWalk::ChunkWalk(Selection selection, const Sides& chunk)
    : selection_(std::move(selection)),
      chunk_(chunk),
      chunk_strides_(strides_of(chunk)),
      strides_(strides_of(counts_of(selection_))),
      first_(chunk.size()),
      part_{.origin = first_} {}

std::int64_t ChunkWalk::end_of_chunk(std::size_t axis) const {
  return places_before(selection_[axis], part_.origin[axis] + chunk_[axis]);
}

const ChunkPart* ChunkWalk::next() {
  for (std::size_t axis = chunk_.size(); has_begun_;) {
    if (axis-- == 0) return nullptr;
    first_[axis] = end_of_chunk(axis);
    if (first_[axis] < selection_[axis].count) break;
    first_[axis] = 0;
  }
  has_begun_ = true;
  part_.from = part_.to = 0;
  part_.cells = 1;
  part_.axes.clear();
  for (std::size_t axis = 0; axis < chunk_.size(); ++axis) {
    const AxisRange& range = selection_[axis];
    const std::int64_t place = range.at(first_[axis]);
    part_.origin[axis] = round_down(place, chunk_[axis]);
    const std::int64_t count = end_of_chunk(axis) - first_[axis];
    part_.from += (place - part_.origin[axis]) * chunk_strides_[axis];
    part_.to += first_[axis] * strides_[axis];
    part_.cells *= count;
    if (count > 1) add_axis(part_.axes, {count, range.step * chunk_strides_[axis], strides_[axis]});
  }
  return &part_;
}

}  // namespace chunkrun
