#include "job_taps.hpp"

#include <fmt/core.h>

#include <chunkrun/core/cell_conversion.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/io/hdf5_input.hpp>

namespace chunkrun {

std::optional<DatasetSpec> series_file(const SourceSpec& spec) {
  std::error_code error;
  if (spec.series.find(":/") == std::string::npos &&
      !std::filesystem::is_regular_file(spec.series, error))
    return std::nullopt;
  return DatasetSpec::parse(spec.series);
}

Source source_for(const SourceSpec& spec, const Stencil& stencil, std::int64_t steps) {
  const std::optional<DatasetSpec> file = series_file(spec);
  if (!file) return {spec.field, spec.row, spec.col, stencil.series(spec.series)};
  const auto values = std::make_shared<const std::vector<double>>(
      read_series(file->file, file->dataset, file->slice));
  if (std::ssize(*values) < steps) {
    throw UsageError(
        fmt::format("the series {} has {} values, but the run may take {} steps. Pad it with "
                    "zeros, or take fewer steps.",
                    quote(spec.series), values->size(), steps));
  }
  return {spec.field, spec.row, spec.col,
          [values](std::int64_t step) { return values->at(static_cast<std::size_t>(step)); }};
}

Receivers receivers_for(const ReceiverSpec& spec, Shape grid) {
  try {
    const std::vector<AxisRange> axes = spec.slice.resolve({grid.rows, grid.cols});
    return {spec.field,
            {axes[0].start, axes[0].count, axes[0].step},
            {axes[1].start, axes[1].count, axes[1].step}};
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("the receivers {}: {}", quote(spec.name), error.what()));
  }
}

RowWriter::RowWriter(std::shared_ptr<TileSink> sink, Shape most, ElementType type)
    : sink_(std::move(sink)),
      cols_(most.cols),
      type_(type),
      block_(sink_->begin(most, type, {1, most.cols})) {}

void RowWriter::add(const void* row) {
  const auto* bytes = static_cast<const std::byte*>(row);
  rows_.insert(rows_.end(), bytes, bytes + cols_ * size_of(type_));
  if (std::ssize(rows_) == block_.rows * cols_ * size_of(type_)) flush();
}

void RowWriter::flush() {
  const std::int64_t cell = size_of(type_);
  const std::int64_t rows = std::ssize(rows_) / (cols_ * cell);
  canonicalise_nans(rows_.data(), type_, rows * cols_);
  std::vector<std::byte> cells;
  for (std::int64_t left = 0; left < cols_ && rows > 0; left += block_.cols) {
    const std::int64_t right = std::min(cols_, left + block_.cols);
    cells.clear();
    for (std::int64_t row = 0; row < rows; ++row)
      cells.insert(cells.end(), rows_.data() + (row * cols_ + left) * cell,
                   rows_.data() + (row * cols_ + right) * cell);
    sink_->write({rows_written_, left, rows_written_ + rows, right}, cells.data());
  }
  rows_written_ += rows;
  rows_.clear();
}

}  // namespace chunkrun
