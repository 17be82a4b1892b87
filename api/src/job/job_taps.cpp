#include "job/job_taps.hpp"

#include <fmt/format.h>

#include <chunkrun/core/cell_conversion.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>

#include "checkpoint/checksum.hpp"

namespace chunkrun {

JobSources::JobSources(const Job& job, const Stencil& stencil, std::int64_t most_cache_bytes)
    : job_(job) {
  std::vector<SeriesSpec> specs;
  for (const SourceSpec& source : job.sources) {
    std::error_code error;
    const bool is_file = source.series.find(":/") != std::string::npos ||
                         std::filesystem::is_regular_file(source.series, error);
    if (!is_file || !numbers_.emplace(source.series, specs.size()).second) continue;
    const DatasetSpec spec = DatasetSpec::parse(source.series);
    specs.push_back({spec.file, spec.dataset, spec.slice});
  }
  reader_ = std::make_unique<SeriesReader>(specs, most_cache_bytes, job.manager.on_warning);
  for (const SourceSpec& source : job.sources) {
    const auto number = numbers_.find(source.series);
    if (number != numbers_.end() && reader_->length(number->second) < job.run.steps) {
      throw UsageError(
          fmt::format("the series {} has {} values, but the run may take {} steps. Pad it with "
                      "zeros, or take fewer steps.",
                      quote(source.series), reader_->length(number->second), job.run.steps));
    }
    sources_.push_back({source.field, source.row, source.col,
                        number == numbers_.end() ? stencil.series(source.series)
                                                 : std::bind_front(&SeriesReader::value,
                                                                   reader_.get(), number->second)});
  }
}

// All series are taken a step at a time, which is the order that reads each chunk once.
std::vector<std::uint32_t> JobSources::checksums(const std::stop_token& stop) const {
  std::vector<std::uint32_t> of_series(numbers_.size());
  std::vector<std::vector<double>> batches(numbers_.size());
  std::int64_t longest = 0;
  for (std::size_t series = 0; series < numbers_.size(); ++series)
    longest = std::max(longest, reader_->length(series));
  for (std::int64_t step = 0; step < longest; ++step) {
    if (stop.stop_requested()) throw Cancelled();
    for (std::size_t series = 0; series < numbers_.size(); ++series) {
      const std::int64_t left = reader_->length(series) - step;
      std::vector<double>& batch = batches[series];
      if (left > 0) batch.push_back(reader_->value(series, step));
      constexpr std::size_t batch_size = 64;
      if (left != 1 && batch.size() < batch_size) continue;
      of_series[series] = crc_of(batch.data(), std::ssize(batch) * size_of(ElementType::float64),
                                 of_series[series]);
      batch.clear();
    }
  }
  std::vector<std::uint32_t> result;
  for (const SourceSpec& source : job_.sources) {
    const auto number = numbers_.find(source.series);
    result.push_back(number == numbers_.end() ? crc_of(source.series) : of_series[number->second]);
  }
  return result;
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
