#pragma once

#include <chunkrun/core/slice.hpp>
#include <filesystem>
#include <string>
#include <string_view>

namespace chunkrun {

/// A field's place in a file.
struct DatasetSpec {
  std::string field;  ///< Empty for the default.
  std::filesystem::path file;
  std::string dataset;  ///< Empty for the default.
  Slice slice;
  /// Set for a field of a running job, which `dataset` names. `file` is then only for messages.
  std::optional<std::string> shared_job;

  /// Reads `[NAME=]FILE[:/DATASET][SLICE]` or `[NAME=]shm://JOB[/FIELD][SLICE]`. The name of an
  /// existing file wins over any other reading of its characters. Throws UsageError.
  static DatasetSpec parse(std::string_view text);
};

}  // namespace chunkrun
