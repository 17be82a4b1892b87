#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace chunkrun {

/// Keeps what is slow to make and safe to lose. Any number of threads and processes may share a
/// folder. Nothing here fails: an entry that is damaged, or cannot be written, is simply absent.
class DiskCache {
 public:
  /// With no path, or an empty one, it keeps nothing.
  DiskCache() = default;
  explicit DiskCache(std::filesystem::path folder) : folder_(std::move(folder)) {}

  /// $CHUNKRUN_CACHE_DIR, else `chunkrun` in $XDG_CACHE_HOME or ~/.cache, else empty.
  static std::filesystem::path default_folder();

  bool is_enabled() const { return !folder_.empty(); }
  std::optional<std::string> find(std::string_view key) const;
  /// The oldest entries go when the folder passes 256 MiB.
  void keep(std::string_view key, std::string_view value) const;

 private:
  std::filesystem::path file_for(std::string_view key) const;

  std::filesystem::path folder_;
};

}  // namespace chunkrun
