#pragma once

#include <functional>
#include <shared_mutex>

#include "files/locks.hpp"
#include "zarr/journal.hpp"

namespace chunkrun::zarr {

/// Whether that is the folder of an array or a group.
bool is_node(const std::filesystem::path& folder);

/// The folder of the outermost group round a node, with no link in its path. Throws UsageError.
std::filesystem::path root_of(const std::filesystem::path& node);

/// Takes the lock that no reader shares, once they have gone. Throws IoError, which names them.
void wait_for_readers(const Descriptor& folder, const std::filesystem::path& root, Seconds patience,
                      const std::stop_token& stop);

/// A store's files as its last commit left them, though that may not have been carried out. While
/// it lasts no other Folder commits. Thread-safe. Calls throw ReadFailure.
class Folder {
 public:
  struct File {
    Descriptor descriptor;
    std::int64_t size = 0;
  };

  /// Throws UsageError.
  explicit Folder(std::filesystem::path root);

  const std::filesystem::path& root() const { return root_; }

  /// Each of these is empty or false for a file that is absent.
  std::optional<File> open(const std::string& key) const;
  bool has(const std::string& key) const;
  std::optional<Json> document(const std::string& key) const;

  /// The names of the folders in that group's.
  std::set<std::string> folders_in(const std::string& path) const;
  bool may_have_chunks(const std::string& path) const;

  /// Differs after each commit.
  std::string stamp() const;
  /// Notices a commit where locks do not reach, as from another machine, and a replaced store.
  void require_unchanged() const;

  /// For the one writer. Makes the commit whose files are in the draft folder, after any that is
  /// unfinished. Throws IoError or Cancelled, and sets `is_made` as soon as it is.
  void commit(const Journal& journal, Seconds patience, const std::stop_token& stop, bool& is_made);
  /// Likewise, but only carries out an unfinished one.
  void finish_commit(Seconds patience, const std::stop_token& stop);

 private:
  std::optional<File> open_as_it_lies(const std::string& key) const;
  std::optional<Json> document_in(std::optional<File> file, const std::string& key) const;
  void without_readers(Seconds patience, const std::stop_token& stop,
                       const std::function<void()>& work);
  void carry_out_marked();

  std::filesystem::path root_;
  Descriptor folder_;
  mutable std::shared_mutex mutex_;
  std::optional<Journal> marked_;
  std::string stamp_;
};

}  // namespace chunkrun::zarr
