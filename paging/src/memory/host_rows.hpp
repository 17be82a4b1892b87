#pragma once

#include <chunkrun/core/geometry.hpp>
#include <cstddef>
#include <cstring>

namespace chunkrun {

/// Rows of bytes in host memory, which start `pitch` bytes apart.
struct HostRows {
  const std::byte* first = nullptr;
  std::int64_t pitch = 0;
  std::int64_t count = 0;
  std::int64_t length = 0;

  /// Those of `part`, in an array that holds the cells of `whole`.
  static HostRows of(const void* cells, const Box& whole, const Box& part,
                     std::int64_t cell_bytes) {
    return {static_cast<const std::byte*>(cells) +
                part.relative_to(whole).offset(whole.cols()) * cell_bytes,
            whole.cols() * cell_bytes, part.rows(), part.cols() * cell_bytes};
  }

  std::int64_t bytes() const { return count * length; }

  void copy_to(std::byte* to, std::int64_t to_pitch) const {
    for (std::int64_t row = 0; row < count; ++row)
      std::memcpy(to + row * to_pitch, first + row * pitch, static_cast<std::size_t>(length));
  }
};

}  // namespace chunkrun
