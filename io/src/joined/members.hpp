#pragma once

#include "cf/cf_decoding.hpp"
#include "dataset/guarded_reader.hpp"

namespace chunkrun {

/// Opens one file of any format. Throws UsageError.
using FileOpener = std::function<std::shared_ptr<const InputFile>(const std::filesystem::path&)>;

struct JoinOptions {
  FileOpener open;
  /// Take stored numbers as they are, ignoring fill values and packing.
  bool raw = false;
  /// The narrowest type for the values of members whose encodings differ.
  ElementType least_real = ElementType::float32;
};

/// Equal for variables whose stored numbers have one type and one meaning.
std::string encoding_key(const Variable& variable);

/// What is kept of one file's dataset while the file is closed.
struct Member {
  WatchedFile file;
  std::string commit_stamp;
  /// The places that it has along the joined axis.
  std::int64_t first = 0;
  std::int64_t count = 0;
  std::string encoding;
  CfDecoding decoding;
  /// Equal for members whose readers need the same memory.
  std::string storage;
};

/// One dataset in each of several files.
struct Members {
  /// The dataset and the file that keeps it open.
  struct Opened {
    std::shared_ptr<const InputFile> file;
    std::shared_ptr<const Variable> variable;
  };

  /// Throws UsageError, or IoError if the file is no longer as it was.
  Opened open(std::size_t index) const;
  /// The member that has that place along the joined axis.
  std::size_t index_at(std::int64_t place) const;
  /// Whether a variable has the members' shape, but for the joined axis.
  bool fits(const Variable& variable) const;

  FileOpener opener;
  std::string dataset;
  /// Whether the joined axis is a new one, and not the members' first.
  bool is_stacked = false;
  /// Those after the joined axis.
  Sides inner_sides;
  std::vector<Member> all;
};

}  // namespace chunkrun
