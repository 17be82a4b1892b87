#pragma once

#include <chunkrun/core/descriptor.hpp>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace chunkrun {

/// A checkpoint's folder, which is locked for as long as this lasts.
class CheckpointFolder {
 public:
  using Path = std::filesystem::path;

  /// Throws UsageError if it cannot be written, or if a live job is using it.
  CheckpointFolder(Path path, const std::function<void(const std::string&)>& warn);
  /// Only to read, while another rank of the job has the lock.
  explicit CheckpointFolder(Path path) : path_(std::move(path)) {}

  const Path& path() const { return path_; }
  Path current() const;
  Path part(std::int64_t number) const;
  bool has_checkpoint() const;
  /// Whether jobs write or remove that file, for being in this folder under one of their names.
  bool owns(const Path& file) const;

  /// Removes the checkpoint and all that goes with it.
  void clear() const;
  /// Removes what killed jobs left: drafts, here and of those outputs, and parts from that on.
  void sweep(std::int64_t next_part, const std::vector<Path>& outputs) const;

  /// Notes that these outputs are about to be committed, so that a resumed job may replace them.
  void claim(const std::vector<Path>& outputs) const;
  bool has_claimed(const Path& output) const;

  /// `summary` says what was committed.
  void mark_finished(const std::string& summary) const;
  bool is_finished(const std::string& summary) const;
  void mark_unfinished() const;

 private:
  void lock(const std::function<void(const std::string&)>& warn);

  Path path_;
  bool was_used_before_ = false;
  Descriptor lock_;
};

}  // namespace chunkrun
