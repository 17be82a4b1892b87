#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace chunkrun {

/// A field's place in a file.
struct DatasetSpec {
  std::string field;  ///< Empty for the default.
  std::filesystem::path file;
  std::string dataset;  ///< Empty for the default.

  /// Reads `[NAME=]FILE[:/DATASET]`. The name of an existing file wins over any other reading of
  /// its characters. Throws UsageError.
  static DatasetSpec parse(std::string_view text);
};

}  // namespace chunkrun
