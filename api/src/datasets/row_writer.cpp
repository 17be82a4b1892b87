#include "datasets/row_writer.hpp"

#include <chunkrun/core/cell_conversion.hpp>

namespace chunkrun {

RowWriter::RowWriter(std::shared_ptr<TileSink> sink, Shape most, ElementType type)
    : sink_(std::move(sink)),
      cols_(most.cols),
      type_(type),
      block_(sink_->begin(most, type, {1, most.cols})) {}

void RowWriter::add(const void* row) {
  const auto* bytes = static_cast<const std::byte*>(row);
  // Blocks of one row need no gathering, and such a row may be megabytes long.
  if (block_.rows == 1) return write(bytes, 1);
  rows_.insert(rows_.end(), bytes, bytes + cols_ * size_of(type_));
  if (std::ssize(rows_) == block_.rows * cols_ * size_of(type_)) flush();
}

void RowWriter::flush() {
  write(rows_.data(), std::ssize(rows_) / (cols_ * size_of(type_)));
  rows_.clear();
}

void RowWriter::write(const std::byte* whole_rows, std::int64_t count) {
  const std::int64_t cell = size_of(type_);
  std::vector<std::byte> cells;
  for (std::int64_t left = 0; left < cols_ && count > 0; left += block_.cols) {
    const std::int64_t right = std::min(cols_, left + block_.cols);
    cells.clear();
    for (std::int64_t row = 0; row < count; ++row)
      cells.insert(cells.end(), whole_rows + (row * cols_ + left) * cell,
                   whole_rows + (row * cols_ + right) * cell);
    canonicalise_nans(cells.data(), type_, count * (right - left));
    sink_->write({rows_written_, left, rows_written_ + count, right}, cells.data());
  }
  rows_written_ += count;
}

}  // namespace chunkrun
