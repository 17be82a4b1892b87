#pragma once

#include <chunkrun/io/output_file.hpp>
#include <map>

namespace chunkrun {

/// One name for a file that may not exist yet, however its path is spelt.
std::filesystem::path identity_of(const std::filesystem::path& file);

/// Throws UsageError if `output` is one of `inputs` under any name.
void refuse_if_input(const std::filesystem::path& output,
                     const std::vector<std::filesystem::path>& inputs);

/// The files of one command, each opened once however many datasets it is given.
class OutputFiles {
 public:
  /// Each file's `history` gains that line, unless it is empty.
  explicit OutputFiles(std::string history);

  /// Throws UsageError if the file could not be written.
  OutputFile& open(const std::filesystem::path& file, IfExists if_exists);

  /// By identity_of() their names.
  const std::map<std::filesystem::path, OutputFile>& all() const { return files_; }

  /// Throws IoError.
  void finish();

  /// Finishes every file before it commits any. Throws IoError.
  void commit();

 private:
  std::string history_;
  std::shared_ptr<EncoderPool> pool_;
  std::map<std::filesystem::path, OutputFile> files_;
};

}  // namespace chunkrun
