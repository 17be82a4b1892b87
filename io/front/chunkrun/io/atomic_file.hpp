#pragma once

#include <chunkrun/io/if_exists.hpp>
#include <filesystem>

namespace chunkrun {

/// A file that is either complete under its name or absent. It is written under a hidden name in
/// the same folder, which the destructor removes unless commit() has succeeded.
class AtomicFile {
 public:
  /// Throws UsageError if `target` could not be written. It creates nothing that lasts, so that a
  /// job that is killed before it writes leaves nothing behind.
  AtomicFile(const std::filesystem::path& target, IfExists if_exists);
  ~AtomicFile();
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  /// Where the file will be, with symbolic links followed.
  const std::filesystem::path& target() const { return target_; }

  /// The draft's name, `.FILE.TAG.partial`, whether or not it exists yet.
  const std::filesystem::path& draft_path() const { return draft_; }
  /// The 16 random digits in such a name. Empty for any other.
  static std::string tag_of(const std::filesystem::path& draft);

  /// The file to write, which the first call creates empty. Throws IoError.
  const std::filesystem::path& draft();

  /// Syncs the draft, which must be closed, and renames it. Throws IoError.
  void commit();

 private:
  /// Returns 0, or the reason as an errno.
  int create_draft();
  void remove_draft();

  std::filesystem::path target_;
  std::filesystem::path draft_;
  IfExists if_exists_;
  bool has_draft_ = false;
};

}  // namespace chunkrun
