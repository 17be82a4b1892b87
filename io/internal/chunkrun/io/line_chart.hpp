#pragma once

#include <chunkrun/io/atomic_file.hpp>
#include <chunkrun/io/preview_options.hpp>
#include <stop_token>

namespace chunkrun {

/// A PNG of a series of any length, as a line over its coordinate, with a title and labelled axes.
/// Each column of pixels shows the least and the greatest of its values.
class LineChart {
 public:
  /// The options' `range` is of the values, and their axes and colormap are not used. Throws
  /// UsageError if the file could not be written, or for a size or range that is not valid.
  LineChart(const std::filesystem::path& file, IfExists if_exists, PreviewOptions options);

  /// The most memory that the picture will take.
  std::int64_t bytes() const;

  /// Reads the series, writes the picture and gives it its name. Throws IoError or Cancelled.
  PictureFacts draw(const InputDataset& series, ElementType type, const Warn& warn,
                    const std::stop_token& stop);

 private:
  AtomicFile file_;
  PreviewOptions options_;
};

}  // namespace chunkrun
