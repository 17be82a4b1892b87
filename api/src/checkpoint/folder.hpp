#pragma once

#include <chunkrun/core/descriptor.hpp>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace chunkrun {

/// A checkpoint's folder, which is locked for as long as this lasts. It may hold the user's own
/// files too, so nothing is removed or replaced unless its contents show that a job wrote it.
class CheckpointFolder {
 public:
  using Path = std::filesystem::path;

  /// Throws UsageError if it cannot be written, if a live job is using it, or if a file of the
  /// user's has a name that jobs need.
  CheckpointFolder(Path path, const std::function<void(const std::string&)>& warn);
  /// Only to read, while another rank of the job has the lock.
  explicit CheckpointFolder(Path path) : path_(std::move(path)) {}

  const Path& path() const { return path_; }
  Path current() const;
  Path part(std::int64_t number) const;
  bool has_checkpoint() const;
  /// Whether jobs write or remove that file, for being in this folder under one of their names.
  bool owns(const Path& file) const;

  /// Removes the checkpoint and its parts. One that cannot be recognised is put aside.
  void clear(const std::function<void(const std::string&)>& warn) const;
  /// Removes what killed jobs left here: drafts, and parts from that number on.
  void sweep(std::int64_t next_part) const;
  /// The first number from `least` on that is past every file with a part's name.
  std::int64_t free_part(std::int64_t least) const;

 private:
  void refuse_foreign_files() const;
  void lock(bool may_write, const std::function<void(const std::string&)>& warn);

  Path path_;
  Descriptor lock_;
};

}  // namespace chunkrun
