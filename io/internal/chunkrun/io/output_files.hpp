#pragma once

#include <chunkrun/io/output_file.hpp>
#include <list>

namespace chunkrun {

/// One name for a file that may not exist yet, however its path is spelt.
std::filesystem::path identity_of(const std::filesystem::path& file);

/// Throws UsageError if `output` is one of `inputs` under any name, or lies in one or holds one.
void refuse_if_input(const std::filesystem::path& output,
                     const std::vector<std::filesystem::path>& inputs);

/// The files of one command, each opened once however many datasets it is given.
class OutputFiles {
 public:
  struct Entry {
    /// identity_of() its name.
    std::filesystem::path identity;
    /// Empty where it is rank 0's alone.
    std::optional<OutputFile> file;
  };

  /// Each file's `history` gains that line, unless it is empty. With no `format`, names decide.
  OutputFiles(std::string history, std::optional<Format> format, Warn warn);

  /// Every member of the team calls it. They all write a Zarr store whose folder they all see, and
  /// otherwise all but rank 0 get null. Throws UsageError if the file could not be written.
  OutputFile* open(const std::filesystem::path& file, IfExists if_exists, const Team& team = {});

  /// In the order in which they were opened.
  const std::list<Entry>& all() const { return files_; }

  /// Throws IoError.
  void finish();
  /// Finishes every file before it commits any. Throws IoError.
  void commit();
  /// As OutputFile::discard().
  void discard();

 private:
  std::string history_;
  std::optional<Format> format_;
  Warn warn_;
  std::shared_ptr<EncoderPool> pool_;
  std::list<Entry> files_;
};

}  // namespace chunkrun
