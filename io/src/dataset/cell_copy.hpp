#pragma once

#include <cstddef>
#include <span>

#include "dataset/selection.hpp"

/// Moving cells between arrays in memory. A cell has 1, 2, 4 or 8 bytes.
namespace chunkrun {

/// One axis of a copy. Its strides are in cells, and not negative.
struct CopyAxis {
  std::int64_t count = 1;
  std::int64_t from = 1;
  std::int64_t to = 1;
};

/// Adds an axis inside the others, joining it to the last where the two make one even run.
void add_axis(std::vector<CopyAxis>& axes, const CopyAxis& axis);

void copy_cells(std::span<const CopyAxis> axes, std::int64_t cell_bytes, const std::byte* from,
                std::byte* to);

/// The same from a shuffled array, which has its cells' first bytes, then `plane` bytes on their
/// second bytes, and so on. `from` is the first cell's first byte.
void copy_shuffled_cells(std::span<const CopyAxis> axes, std::int64_t cell_bytes,
                         const std::byte* from, std::int64_t plane, std::byte* to);

/// Gives the cells that such a copy would write those bits.
void fill_cells(std::vector<CopyAxis> axes, std::int64_t cell_bytes, std::uint64_t bits,
                std::byte* cells);

void swap_byte_order(std::byte* cells, std::int64_t count, std::int64_t cell_bytes);

/// Reverses a row-major array along one axis.
void reverse_axis(std::byte* cells, const Sides& sides, std::size_t axis, std::int64_t cell_bytes);

}  // namespace chunkrun
