#pragma once

#include <chunkrun/core/descriptor.hpp>

#include "dataset/cell_copy.hpp"

namespace chunkrun {

/// Reads cells that a file holds as a plain array, from any number of threads at once.
class CellFile {
 public:
  CellFile(Descriptor file, std::int64_t cell_bytes)
      : file_(std::move(file)), cell_bytes_(cell_bytes) {}

  const Descriptor& descriptor() const { return file_; }

  /// As copy_cells(), with the first cell `offset` bytes into the file. Throws ReadFailure.
  void read(std::span<const CopyAxis> axes, std::int64_t offset, std::byte* to) const;

  void read_bytes(std::int64_t offset, std::int64_t count, std::byte* to) const;

 private:
  void read(std::span<const CopyAxis> axes, std::int64_t offset, std::byte* to,
            std::vector<std::byte>& buffer) const;
  void read_rows(CopyAxis rows, std::int64_t row_bytes, std::int64_t offset, std::byte* to) const;

  Descriptor file_;
  std::int64_t cell_bytes_;
};

}  // namespace chunkrun
