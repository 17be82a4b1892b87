#include "zarr/folder.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <chunkrun/core/text.hpp>
#include <chunkrun/core/units.hpp>
#include <chunkrun/io/file_unavailable.hpp>
#include <mutex>

#include "dataset/input_file.hpp"
#include "files/drafts.hpp"

namespace chunkrun::zarr {
namespace {

namespace fs = std::filesystem;

constexpr std::array node_documents{"zarr.json", ".zgroup", ".zarray"};
// A commit holds its lock only while it renames files.
constexpr Seconds longest_commit(120);

[[noreturn]] void refuse_key(const std::string& key, std::string_view reason) {
  throw ReadFailure(fmt::format("{}: {}", quote(key), reason));
}

bool means_absent(int code) {
  return code == ENOENT || code == ENOTDIR;
}

// A failure to look must not pass for a folder that is no store, or is not within one.
bool has_any(const fs::path& folder, std::span<const char* const> names) {
  return std::ranges::any_of(names, [&](const char* name) {
    struct stat status {};
    if (stat((folder / name).c_str(), &status) == 0) return S_ISREG(status.st_mode);
    if (errno != EIO && errno != ENOMEM) return false;
    throw FileUnavailable(
        fmt::format("cannot read {}: {}.", quote(folder.string()), describe_errno(errno)));
  });
}

}  // namespace

bool is_node(const fs::path& folder) {
  return !folder.empty() && has_any(folder, node_documents);
}

fs::path root_of(const fs::path& node) {
  std::error_code error;
  fs::path root = fs::canonical(node, error);
  if (error)
    throw FileUnavailable(
        fmt::format("cannot read {}: {}.", quote(node.string()), error.message()));
  while (root.has_relative_path() &&
         has_any(root.parent_path(), std::span(node_documents).first(2)))
    root = root.parent_path();
  return root;
}

void wait_for_readers(const Descriptor& folder, const fs::path& root, Seconds patience,
                      const std::stop_token& stop) {
  if (take_lock(folder, LOCK_EX, patience, stop) != LockOutcome::busy) return;
  throw IoError(fmt::format("{} is being read by {}, and cannot change meanwhile.",
                            quote(root.string()), holders_of(folder)));
}

Folder::Folder(fs::path root) : root_(std::move(root)) {
  const auto refusal = [&](std::string_view reason) {
    return FileUnavailable(fmt::format("cannot read {}: {}.", quote(root_.string()), reason));
  };
  // The folder may be replaced while this waits for its lock.
  for (int tries = 0; tries == 0 || !still_names(root_, folder_); ++tries) {
    folder_ = Descriptor(::open(root_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (folder_.get() < 0 || tries == 100) throw refusal(describe_errno(errno));
    if (take_lock(folder_, LOCK_SH, longest_commit) == LockOutcome::busy)
      throw refusal(fmt::format("a commit by {} does not end", holders_of(folder_)));
  }
  stamp_ = stamp();
  try {
    const std::string key = marked_key(journal_name);
    if (const std::optional<Json> journal = document_in(open_as_it_lies(key), key))
      marked_ = Journal::parse(*journal);
  } catch (const ReadFailure& failure) {
    throw refusal(fmt::format("the journal of its last commit cannot be used: {}", failure.what()));
  }
}

std::optional<Folder::File> Folder::open_as_it_lies(const std::string& key) const {
  // A pipe would block, and a link to nothing is no absent chunk.
  constexpr int flags = O_RDONLY | O_NONBLOCK | O_CLOEXEC;
  int number = openat(folder_.get(), key.c_str(), flags | O_NOFOLLOW);
  if (number < 0 && means_absent(errno)) return std::nullopt;
  if (number < 0 && errno == ELOOP) number = openat(folder_.get(), key.c_str(), flags);
  if (number < 0)
    refuse_key(key, errno == ENOENT ? "it is a link to nothing" : describe_errno(errno));
  File file{Descriptor(number)};
  struct stat status {};
  if (fstat(number, &status) != 0) refuse_key(key, describe_errno(errno));
  if (!S_ISREG(status.st_mode)) refuse_key(key, "it is not an ordinary file");
  file.size = status.st_size;
  return file;
}

std::optional<Folder::File> Folder::open(const std::string& key) const {
  const std::shared_lock lock(mutex_);
  if (marked_ && marked_->put.contains(key)) {
    if (std::optional<File> waiting =
            open_as_it_lies(marked_key(std::to_string(marked_->put.at(key)))))
      return waiting;
  } else if (marked_ && marked_->takes_away(key)) {
    return std::nullopt;
  }
  return open_as_it_lies(key);
}

bool Folder::has(const std::string& key) const {
  const std::shared_lock lock(mutex_);
  if (marked_ && marked_->put.contains(key)) return true;
  if (marked_ && marked_->takes_away(key)) return false;
  struct stat status {};
  if (fstatat(folder_.get(), key.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0) return true;
  if (!means_absent(errno)) refuse_key(key, describe_errno(errno));
  return false;
}

std::optional<Json> Folder::document_in(std::optional<File> file, const std::string& key) const {
  if (!file) return std::nullopt;
  // A commit's journal lists every file that it changes.
  if (file->size > (key.starts_with(work_folder) ? gibibyte : most_document_bytes))
    refuse_key(key, "it is over the limit of 16 MiB for metadata");
  std::string text(static_cast<std::size_t>(file->size), '\0');
  if (const int code = move_all(pread, file->descriptor, text.data(), file->size, 0); code != 0)
    refuse_key(key, describe_errno(code));
  try {
    return parse_json(text);
  } catch (const ReadFailure& failure) {
    refuse_key(key, failure.what());
  }
}

std::optional<Json> Folder::document(const std::string& key) const {
  return document_in(open(key), key);
}

std::set<std::string> Folder::folders_in(const std::string& path) const {
  const std::shared_lock lock(mutex_);
  const std::string start = key_in(path, "");
  std::set<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(root_ / start, error), end; !error && entry != end;
       entry.increment(error)) {
    if (std::error_code ignored; !entry->is_regular_file(ignored))
      names.insert(entry->path().filename());
  }
  if (error && !means_absent(error.value())) refuse_key(path, error.message());
  if (!marked_) return names;
  for (const auto& [key, number] : marked_->put) {
    const std::size_t end = key.find('/', start.size());
    if (key.starts_with(start) && end != std::string::npos)
      names.insert(key.substr(start.size(), end - start.size()));
  }
  return names;
}

bool Folder::may_have_chunks(const std::string& path) const {
  const std::shared_lock lock(mutex_);
  if (marked_) return true;
  std::error_code error;
  for (fs::directory_iterator entry(root_ / key_in(path, ""), error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (name != "zarr.json" && !name.starts_with('.')) return true;
  }
  return static_cast<bool>(error);
}

// Each commit touches the root's document.
std::string Folder::stamp() const {
  std::string stamp;
  for (const char* name : node_documents) {
    struct stat status {};
    if (stat((root_ / name).c_str(), &status) == 0)
      return fmt::format("{} {} {}", status.st_ino, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
  }
  return stamp;
}

void Folder::require_unchanged() const {
  const std::shared_lock lock(mutex_);
  if (stamp() != stamp_)
    throw ReadFailure("the store was changed or removed while it was being read");
}

void Folder::without_readers(Seconds patience, const std::stop_token& stop,
                             const std::function<void()>& work) {
  // A failure to change the kind of a lock drops it.
  const std::shared_ptr<void> share_again(
      nullptr, [this](void*) { take_lock(folder_, LOCK_SH, longest_commit); });
  wait_for_readers(folder_, root_, patience, stop);
  const std::unique_lock lock(mutex_);
  const std::shared_ptr<void> stamp_again(nullptr, [this](void*) { stamp_ = stamp(); });
  for (const char* name : node_documents) utimensat(folder_.get(), name, nullptr, 0);
  work();
}

void Folder::carry_out_marked() {
  if (marked_) carry_out(root_, *marked_);
  marked_.reset();
}

void Folder::finish_commit(Seconds patience, const std::stop_token& stop) {
  if (marked_) without_readers(patience, stop, [&] { carry_out_marked(); });
  std::error_code error;
  fs::remove_all(root_ / marked_key(), error);
  require_written(error.value(), root_);
}

void Folder::commit(const Journal& journal, Seconds patience, const std::stop_token& stop,
                    bool& is_made) {
  finish_commit(patience, stop);
  require_inside(root_, journal);
  require_permission(root_, journal);
  without_readers(patience, stop, [&] {
    if (renameat(folder_.get(), draft_key().c_str(), folder_.get(), marked_key().c_str()) != 0)
      require_written(errno, root_);
    marked_ = journal;
    is_made = true;
    require_written(sync_paths({root_ / work_folder, root_}), root_);
    carry_out_marked();
  });
  // What it removed may take long to delete, so readers do not wait for that.
  std::error_code ignored;
  fs::remove_all(root_ / marked_key(), ignored);
}

}  // namespace chunkrun::zarr
