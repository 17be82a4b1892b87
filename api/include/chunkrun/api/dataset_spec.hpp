#pragma once

#include <chunkrun/core/error.hpp>
#include <chunkrun/core/slice.hpp>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

namespace chunkrun {

/// How inputs whose coordinates differ are combined.
enum class Align {
  /// Those that are the first one flipped, transposed or rolled in longitude are lined up with it.
  /// That, and any other mismatch, goes to `on_warning`.
  automatic,
  /// Cell by cell as they are stored, in silence.
  position,
};

struct CallerCells;

/// A field's place in a file, in a running job or in the caller's memory.
struct DatasetSpec {
  std::string field;  ///< Empty for the default.
  /// An input's may have the wildcards `*` and `?`, and then joins the files that it matches.
  std::filesystem::path file;
  std::string dataset;  ///< Empty for the default.
  Slice slice;
  /// Set for a field of a running job, which `dataset` names. `file` is then only for messages.
  std::optional<std::string> shared_job;
  /// Set by input_from() and output_to(), in place of a file.
  std::shared_ptr<const CallerCells> cells;

  /// Reads `[NAME=]FILE[:/DATASET][SLICE]` or `[NAME=]shm://JOB[/FIELD][SLICE]`. The name of an
  /// existing file or folder wins over any other reading of its characters. Throws UsageError.
  static DatasetSpec parse(std::string_view text);
};

}  // namespace chunkrun
