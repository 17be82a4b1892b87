#include "drainage/rivers.hpp"

#include <atomic>
#include <cmath>

#include "drainage/forest.hpp"

namespace chunkrun::algorithms {
namespace {

// Gives the outlets of one row of a tile values that count up from `first`. Returns how many.
std::int64_t count_outlets(const Frame& frame, std::int64_t row, std::span<const Course> courses,
                           std::int64_t first, std::span<std::int64_t> values) {
  const auto end = courses.begin() + frame.at(row, frame.cols());
  std::int64_t count = 0;
  for (auto course = courses.begin() + frame.at(row, 0);
       (course = std::find(course, end, outlet_course)) != end; ++course)
    values[static_cast<std::size_t>(course - courses.begin())] = first + count++;
  return count;
}

// A grid has at most 2^48 cells, so a double holds any count exactly.
void write_counts(const Frame& frame, std::span<const Course> courses,
                  std::span<const std::int64_t> counts, std::span<double> written) {
  auto result = written.begin();
  for (std::int64_t row = 0; row < frame.rows(); ++row) {
    const Index end = frame.at(row, frame.cols());
    for (Index cell = frame.at(row, 0); cell < end; ++cell)
      *result++ = courses[cell] == missing_course ? NAN : static_cast<double>(counts[cell]);
  }
}

}  // namespace

Rivers::Rivers(const Rims& rims, const Compass& compass)
    : rims_(rims),
      compass_(compass),
      order_(rims),
      next_(rims.size()),
      inflows_(rims.size()),
      outlets_(rims.size()) {
  std::iota(next_.begin(), next_.end(), 0);
}

std::span<Index> Rivers::forest_of(const Frame& frame, std::span<const Course> courses,
                                   Arena& arena) const {
  const std::span<Index> next = arena.take<Index>(frame.size());
  const std::array offsets = compass_.offsets(frame);
  for (Index cell = 0; cell < next.size(); ++cell) next[cell] = cell + offsets[courses[cell]];
  return next;
}

// Each cell's water ends at an outlet, or in the ring.
void Rivers::trace(const Frame& frame, std::span<const Course> courses, Arena arena) {
  const std::span<Index> ends = forest_of(frame, courses, arena);
  find_roots(ends);
  const std::span<Index> counts = arena.take<Index>(frame.size());
  std::ranges::fill(counts, 0);
  for (const Index end : ends) ++counts[end];

  // An outlet's mark, or a slot of the ring.
  const std::span<std::int64_t> names = arena.take<std::int64_t>(frame.size());
  for (std::int64_t row = 0; row < frame.rows(); ++row) {
    const RowOrder::Mark first = order_.first_mark(frame, row);
    order_.add(first, count_outlets(frame, row, courses, first, names));
  }
  rims_.for_ring(frame, [&](Index slot, Index cell) {
    names[cell] = slot;
    // The count includes the ring's own cell, which belongs to another tile.
    if (counts[cell] > 1) std::atomic_ref(inflows_[slot]) += counts[cell] - 1;
  });
  rims_.for_rim(frame, [&](Index slot, std::int64_t row, std::int64_t col) {
    const Index cell = frame.at(row, col);
    if (courses[cell] == missing_course) return;
    if (courses[ends[cell]] == outlet_course) {
      outlets_[slot] = names[ends[cell]];
    } else {
      next_[slot] = static_cast<Index>(names[ends[cell]]);
    }
  });
}

std::int64_t Rivers::connect() {
  std::vector<std::byte> memory(2 * sizeof(Index) * next_.size() + Arena::slack_bytes);
  Arena arena(memory);
  const std::span<const Index> order = upstream_first(next_, arena);
  add_downstream(next_, order, inflows_);
  copy_upstream(next_, order, outlets_);
  return order_.finish();
}

void Rivers::finish(const Frame& frame, std::span<const Course> courses,
                    std::span<double> accumulation, std::span<double> basins, Arena arena) const {
  const std::span<const Index> next = forest_of(frame, courses, arena);
  const std::span<const Index> order = upstream_first(next, arena);
  const std::span<std::int64_t> values = arena.take<std::int64_t>(frame.size());
  std::ranges::fill(values, 1);
  if (!accumulation.empty()) {
    rims_.for_rim(frame, [&](Index slot, std::int64_t row, std::int64_t col) {
      values[frame.at(row, col)] += inflows_[slot];
    });
    add_downstream(next, order, values);
    write_counts(frame, courses, values, accumulation);
  }
  if (basins.empty()) return;
  for (std::int64_t row = 0; row < frame.rows(); ++row)
    count_outlets(frame, row, courses, order_.number_of(order_.first_mark(frame, row)), values);
  rims_.for_ring(frame,
                 [&](Index slot, Index cell) { values[cell] = order_.number_of(outlets_[slot]); });
  copy_upstream(next, order, values);
  write_counts(frame, courses, values, basins);
}

}  // namespace chunkrun::algorithms
