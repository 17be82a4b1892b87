#pragma once

#include <chunkrun/core/slice.hpp>
#include <chunkrun/core/warnings.hpp>
#include <filesystem>
#include <memory>
#include <vector>

namespace chunkrun {

/// Datasets of which a slice leaves one axis.
struct SeriesSpec {
  std::filesystem::path file;
  std::string dataset;
  Slice slice;
};

/// The physical values of any number of series, within a budget. It holds a stretch of steps of
/// them all, and reads neighbours in one dataset together, so that a pass decodes each chunk once.
class SeriesReader {
 public:
  /// `most_cache_bytes` is for decoded chunks. Throws UsageError.
  SeriesReader(const std::vector<SeriesSpec>& specs, std::int64_t most_cache_bytes,
               const Warn& warn);
  ~SeriesReader();
  SeriesReader(const SeriesReader&) = delete;
  SeriesReader& operator=(const SeriesReader&) = delete;

  /// Series are numbered as their specs are.
  std::int64_t length(std::size_t series) const;

  /// It is fast if steps are asked for in order. Not thread-safe. Throws UsageError or IoError.
  double value(std::size_t series, std::int64_t step);

  /// The files that hold them.
  const std::vector<std::filesystem::path>& files() const { return files_; }
  /// The most that it takes for values and decoded chunks.
  std::int64_t most_bytes() const;
  std::int64_t chunks_decoded() const;

 private:
  struct Dataset;
  struct Bundle;
  struct Place {
    std::size_t bundle;
    std::int64_t lane;
  };

  void add_dataset(const std::vector<SeriesSpec>& specs, const std::vector<std::size_t>& members,
                   const Warn& warn);
  void load(Bundle& bundle, std::int64_t step);

  std::vector<Dataset> datasets_;
  std::vector<Bundle> bundles_;
  std::vector<Place> places_;
  std::vector<std::filesystem::path> files_;
  std::int64_t most_cache_bytes_;
  std::int64_t steps_held_ = 1;
  std::int64_t chunks_decoded_ = 0;
};

}  // namespace chunkrun
