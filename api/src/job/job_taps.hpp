#pragma once

#include <chunkrun/api/job.hpp>
#include <chunkrun/io/series_reader.hpp>

namespace chunkrun {

/// A job's sources. Those whose series are in files are read as the run goes on, within a budget.
class JobSources {
 public:
  /// Throws UsageError, also if a series ends before the job's steps.
  JobSources(const Job& job, const Stencil& stencil, std::int64_t most_cache_bytes);

  /// They may be called while this lasts, by one thread at a time.
  const std::vector<Source>& all() const { return sources_; }
  const SeriesReader& reader() const { return *reader_; }

  /// The CRC-32 of each source's whole series, or of its expression. Throws Cancelled.
  std::vector<std::uint32_t> checksums(const std::stop_token& stop) const;

 private:
  const Job& job_;
  /// The reader's number for each text that names a file.
  std::map<std::string, std::size_t> numbers_;
  std::unique_ptr<SeriesReader> reader_;
  std::vector<Source> sources_;
};

/// Leaves Receivers::take to the caller. Throws UsageError.
Receivers receivers_for(const ReceiverSpec& spec, const GridSize& size);

}  // namespace chunkrun
