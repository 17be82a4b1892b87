#include <fmt/format.h>

#include <algorithm>
#include <chunkrun/core/cell_conversion.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/io/caller_array.hpp>
#include <cstring>
#include <span>

#include "dataset/selection.hpp"

namespace chunkrun {
namespace {

// Its strides are in bytes, and of either sign.
struct StridedAxis {
  std::int64_t count = 1;
  std::int64_t from = 0;
  std::int64_t to = 0;
};

// Whole rows are copied from `first_row` on, round to the one before it.
template <std::int64_t size>
void copy_plane(StridedAxis rows, StridedAxis cols, const std::byte* from, std::byte* to,
                std::int64_t first_row) {
  if (cols.from == size && cols.to == size) {
    for (std::int64_t i = 0, row = first_row; i < rows.count; ++i, ++row) {
      if (row >= rows.count) row %= rows.count;
      std::copy_n(from + row * rows.from, cols.count * size, to + row * rows.to);
    }
    return;
  }
  // In squares, so that an array in column order uses each cache line before it is evicted.
  constexpr std::int64_t side = 16;
  for (std::int64_t top = 0; top < rows.count; top += side) {
    for (std::int64_t left = 0; left < cols.count; left += side) {
      for (std::int64_t row = top; row < std::min(rows.count, top + side); ++row) {
        for (std::int64_t col = left; col < std::min(cols.count, left + side); ++col)
          std::memcpy(to + row * rows.to + col * cols.to, from + row * rows.from + col * cols.from,
                      size);
      }
    }
  }
}

void copy_strided(std::span<const StridedAxis> axes, ElementType type, const std::byte* from,
                  std::byte* to, std::int64_t first_row = 0) {
  if (axes.size() == 2) {
    return with_cell_of(
        type, [&](auto cell) { copy_plane<sizeof cell>(axes[0], axes[1], from, to, first_row); });
  }
  for (std::int64_t i = 0; i < axes[0].count; ++i)
    copy_strided(axes.subspan(1), type, from + i * axes[0].from, to + i * axes[0].to, first_row);
}

// The copy of a block out of an array and into packed cells.
struct Packing {
  Packing(const Selection& block, const Sides& strides, ElementType type)
      : axes(2 - std::min<std::size_t>(2, block.size())) {
    const Sides packed = strides_of(counts_of(block));
    for (std::size_t axis = 0; axis < block.size(); ++axis) {
      offset += block[axis].start * strides[axis];
      axes.push_back(
          {block[axis].count, block[axis].step * strides[axis], packed[axis] * size_of(type)});
    }
  }

  /// At least two.
  std::vector<StridedAxis> axes;
  std::int64_t offset = 0;
};

}  // namespace

CallerArray array_at(const void* first, ElementType type, Sides sides, Sides strides) {
  if (sides.size() != strides.size()) {
    throw UsageError(
        fmt::format("an array of {} axes cannot have {} strides.", sides.size(), strides.size()));
  }
  return {.sides = std::move(sides),
          .type = type,
          .read = [=, strides = std::move(strides)](const Selection& block, void* cells) {
            const Packing packing(block, strides, type);
            copy_strided(packing.axes, type, static_cast<const std::byte*>(first) + packing.offset,
                         static_cast<std::byte*>(cells));
          }};
}

CallerArray array_at(void* first, ElementType type, Sides sides, Sides strides) {
  CallerArray array = array_at(static_cast<const void*>(first), type, std::move(sides), strides);
  array.write = [=, strides = std::move(strides)](const Selection& block, const void* cells) {
    Packing packing(block, strides, type);
    for (StridedAxis& axis : packing.axes) std::swap(axis.from, axis.to);
    // Blocks side by side share a new array's huge pages, and threads that touch a page at once
    // would each clear it. So each block starts at a different row.
    constexpr std::int64_t rows_apart = 67;
    const std::int64_t row_bytes =
        std::max<std::int64_t>(packing.axes.back().count * size_of(type), 1);
    copy_strided(packing.axes, type, static_cast<const std::byte*>(cells),
                 static_cast<std::byte*>(first) + packing.offset,
                 std::abs(packing.offset) / row_bytes * rows_apart);
  };
  return array;
}

}  // namespace chunkrun
