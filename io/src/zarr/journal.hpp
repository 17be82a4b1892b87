#pragma once

#include <filesystem>
#include <set>

#include "zarr/documents.hpp"

/// A commit's new files wait in one folder, by number, beside a list of what it does. Renaming that
/// folder from `draft` to `marked` makes the commit. Its files are then moved to their keys.
namespace chunkrun::zarr {

struct Journal {
  /// Folders that go first, with all that they hold. Each ends in a slash.
  std::vector<std::string> removed;
  /// The number of each key's new file.
  std::map<std::string, std::size_t> put;
  std::set<std::string> erased;

  /// Whether a key that is not put is absent afterwards.
  bool takes_away(const std::string& key) const;

  /// One that no file has yet.
  std::size_t next_number() const;

  Json document() const;
  /// No key of the result reaches outside the store. Throws ReadFailure.
  static Journal parse(const Json& document);
};

/// Keys, from the store's folder.
std::string draft_key(std::string_view name = "");
std::string marked_key(std::string_view name = "");
inline constexpr std::string_view journal_name = "journal.json";

/// Throws IoError if symbolic links would lead any of its changes outside the store.
void require_inside(const std::filesystem::path& root, const Journal& journal);

/// Throws IoError, which names the folder, if any of its changes is sure to be refused.
void require_permission(const std::filesystem::path& root, const Journal& journal);

/// Carries out the marked commit, or what is left of it. No reader may be open. Throws IoError.
void carry_out(const std::filesystem::path& root, const Journal& journal);

}  // namespace chunkrun::zarr
