#include "job/job_taps.hpp"

#include <fmt/format.h>

#include <chunkrun/core/cell_conversion.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>

#include "checkpoint/checksum.hpp"

namespace chunkrun {
namespace {

void require_length(const std::string& label, std::int64_t length, std::int64_t steps) {
  if (length >= steps) return;
  throw UsageError(
      fmt::format("the series {} has {} values, but the run may take {} steps. Pad it with "
                  "zeros, or take fewer steps.",
                  label, length, steps));
}

std::uint32_t crc_of_given(const SourceSpec& source) {
  if (!source.series.empty()) return crc_of(source.series);
  return crc_of(source.values.data(), std::ssize(source.values) * size_of(ElementType::float64));
}

}  // namespace

JobSources::JobSources(const Job& job, const Stencil& stencil, std::int64_t most_cache_bytes)
    : job_(job) {
  std::vector<SeriesSpec> specs;
  for (const SourceSpec& source : job.sources) {
    std::error_code error;
    const bool is_file = source.series.find(":/") != std::string::npos ||
                         std::filesystem::is_regular_file(source.series, error) ||
                         (format_for(source.series) == Format::zarr &&
                          std::filesystem::exists(source.series, error));
    if (!is_file || !numbers_.emplace(source.series, specs.size()).second) continue;
    const DatasetSpec spec = DatasetSpec::parse(source.series);
    specs.push_back({spec.file, spec.dataset, spec.slice});
  }
  reader_ = std::make_unique<SeriesReader>(specs, most_cache_bytes, job.manager.on_warning);
  for (const SourceSpec& source : job.sources) {
    Series series;
    if (const auto number = numbers_.find(source.series); number != numbers_.end()) {
      require_length(quote(source.series), reader_->length(number->second), job.run.steps);
      series = std::bind_front(&SeriesReader::value, reader_.get(), number->second);
    } else if (source.series.empty()) {
      require_length("for " + quote(source.field), std::ssize(source.values), job.run.steps);
      series = [&source](std::int64_t step) {
        return source.values.at(static_cast<std::size_t>(step));
      };
    } else {
      series = stencil.series(source.series);
    }
    sources_.push_back({source.field, source.row, source.col, std::move(series), source.plane});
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
    result.push_back(number == numbers_.end() ? crc_of_given(source) : of_series[number->second]);
  }
  return result;
}

Receivers receivers_for(const ReceiverSpec& spec, const GridSize& size) {
  try {
    std::vector<Spacing> axes;
    for (const AxisRange& axis : spec.slice.resolve(size.sides()))
      axes.push_back({axis.start, axis.count, axis.step});
    return {spec.field, axes[axes.size() - 2], axes.back(), nullptr,
            size.planes ? std::optional(axes.front()) : std::nullopt};
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("the receivers {}: {}", quote(spec.name), error.what()));
  }
}

}  // namespace chunkrun
