#pragma once

#include "rims/arena.hpp"
#include "rims/rims.hpp"

namespace chunkrun::algorithms {

/// In a union-find forest. It halves the path as it goes.
inline Index root_of(std::span<Index> parents, Index node) {
  while (parents[node] != node) node = parents[node] = parents[parents[node]];
  return node;
}

/// For each cell of the frame, the first cell of its region within the tile, or else no_index.
template <class Real, class IsInside>
std::span<Index> first_cells(const Frame& frame, std::span<const Real> cells, IsInside is_inside,
                             bool takes_corners, Arena& arena) {
  const std::span<Index> first = arena.take<Index>(frame.size());
  std::ranges::fill(first, no_index);
  const Index up = frame.offset({-1, 0});
  const Index reach = takes_corners ? 1 : 0;
  for (std::int64_t row = 0; row < frame.rows(); ++row) {
    const Real* const values = cells.data() + row * frame.cols();
    const auto is_set = [&](std::int64_t col) {
      return col < frame.cols() && is_inside(values[col]);
    };
    for (std::int64_t col = 0; col < frame.cols(); ++col) {
      if (!is_set(col)) continue;
      const Index start = frame.at(row, col);
      Index end = start;
      for (; is_set(col); ++col) first[end++] = start;
      // The run joins each run above that it touches.
      for (Index above = start + up - reach; above < end + up + reach; ++above) {
        if (first[above] == no_index) continue;
        const Index one = root_of(first, above);
        const Index other = root_of(first, start);
        first[std::max(one, other)] = std::min(one, other);
        while (first[above + 1] != no_index) ++above;
      }
    }
  }
  for (Index& parent : first) {
    if (parent != no_index) parent = first[parent];
  }
  return first;
}

}  // namespace chunkrun::algorithms
