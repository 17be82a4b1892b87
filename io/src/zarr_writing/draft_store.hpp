#pragma once

#include <chunkrun/io/if_exists.hpp>
#include <chunkrun/io/team.hpp>
#include <filesystem>

namespace chunkrun::zarr {

/// A new store that is either complete under its name or absent, as an AtomicFile is. Its folder is
/// made by whatever is first written in it.
class DraftStore {
 public:
  /// Every member of the team makes one, and they share a draft. Throws UsageError.
  DraftStore(const std::filesystem::path& target, IfExists if_exists, const Team& team);
  /// Removes the draft, unless it is committed or left to another.
  ~DraftStore();
  DraftStore(const DraftStore&) = delete;
  DraftStore& operator=(const DraftStore&) = delete;

  const std::filesystem::path& target() const { return target_; }
  const std::filesystem::path& draft() const { return draft_; }

  void leave_to_rank_0() { is_kept_ = true; }
  /// Syncs the draft and renames it. A store that it replaces must have no writer, and loses its
  /// readers first. Throws IoError.
  void commit();

 private:
  void require_writable() const;
  void replace_target();

  std::filesystem::path target_;
  std::filesystem::path draft_;
  IfExists if_exists_;
  bool is_kept_ = false;
};

}  // namespace chunkrun::zarr
