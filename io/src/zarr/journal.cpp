#include "zarr/journal.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chunkrun/core/text.hpp>

#include "dataset/input_file.hpp"
#include "files/drafts.hpp"

namespace chunkrun::zarr {
namespace {

namespace fs = std::filesystem;

constexpr int journal_format = 1;

void require_key(const std::string& key) {
  const fs::path path = key;
  if (key.empty() || path.is_absolute() || path.lexically_normal().native() != key ||
      key.find('\0') != std::string::npos || *path.begin() == ".." || *path.begin() == "." ||
      *path.begin() == work_folder)
    throw ReadFailure(fmt::format("it names {}, which is no file of the store", quote(key)));
}

// Those whose entries it changes, and those above them, from the store's folder.
std::set<fs::path> folders_changed_by(const Journal& journal) {
  std::set<fs::path> folders;
  const auto add_above = [&](fs::path key) {
    while (!key.empty() && folders.insert(key.parent_path()).second) key = key.parent_path();
  };
  for (const std::string& folder : journal.removed) add_above(fs::path(folder).parent_path());
  for (const auto& entry : journal.put) add_above(entry.first);
  for (const std::string& key : journal.erased) add_above(key);
  return folders;
}

// A failure to look is not an absence.
bool is_present(const fs::path& path, const fs::path& root) {
  std::error_code error;
  const fs::file_status status = fs::symlink_status(path, error);
  if (!fs::status_known(status)) require_written(error.value(), root);
  return fs::exists(status);
}

}  // namespace

std::string draft_key(std::string_view name) {
  return fmt::format("{}/draft/{}", work_folder, name);
}

std::string marked_key(std::string_view name) {
  return fmt::format("{}/marked/{}", work_folder, name);
}

bool Journal::takes_away(const std::string& key) const {
  return erased.contains(key) || std::ranges::any_of(removed, [&](const std::string& folder) {
           return key.starts_with(folder);
         });
}

std::size_t Journal::next_number() const {
  std::size_t next = 0;
  for (const auto& entry : put) next = std::max(next, entry.second + 1);
  return next;
}

Json Journal::document() const {
  return {{"format", journal_format}, {"removed", removed}, {"put", put}, {"erased", erased}};
}

Journal Journal::parse(const Json& document) try {
  if (member(document, "format") != journal_format)
    throw ReadFailure("it is of another format than this chunkrun knows");
  Journal journal;
  document.at("removed").get_to(journal.removed);
  document.at("put").get_to(journal.put);
  document.at("erased").get_to(journal.erased);
  for (const std::string& folder : journal.removed) {
    require_key(folder);
    if (!folder.ends_with('/')) throw ReadFailure("it is not valid");
  }
  for (const auto& entry : journal.put) require_key(entry.first);
  for (const std::string& key : journal.erased) require_key(key);
  return journal;
} catch (const Json::exception&) {
  throw ReadFailure("it is not valid");
}

void require_inside(const fs::path& root, const Journal& journal) {
  for (const fs::path& folder : folders_changed_by(journal)) {
    std::error_code error;
    if (folder.empty() || !is_present(root / folder, root) || !fs::is_symlink(root / folder, error))
      continue;
    throw IoError(cannot_write(
        root, fmt::format("{} in it is a symbolic link, which a commit does not follow",
                          quote(folder.string()))));
  }
}

void require_permission(const fs::path& root, const Journal& journal) {
  std::set<fs::path> folders(journal.removed.begin(), journal.removed.end());
  for (const std::string& folder : journal.removed)
    folders.insert(fs::path(folder).parent_path().parent_path());
  for (const std::string& key : journal.erased) folders.insert(fs::path(key).parent_path());
  for (const auto& entry : journal.put) folders.insert(fs::path(entry.first).parent_path());
  struct stat top {};
  if (stat(root.c_str(), &top) != 0) require_written(errno, root);
  for (fs::path folder : folders) {
    while (!folder.empty() && !is_present(root / folder, root)) folder = folder.parent_path();
    const fs::path whole = root / folder;
    struct stat status {};
    if (faccessat(AT_FDCWD, whole.c_str(), W_OK | X_OK, AT_EACCESS) != 0 ||
        stat(whole.c_str(), &status) != 0)
      require_written(errno, whole);
    if (!S_ISDIR(status.st_mode)) require_written(ENOTDIR, whole);
    if (status.st_dev != top.st_dev) require_written(EXDEV, whole);
  }
}

// Each move takes something into or out of the marked folder, which so shows what has been done.
void carry_out(const fs::path& root, const Journal& journal) {
  require_inside(root, journal);
  std::error_code error;
  const auto check = [&] { require_written(error.value(), root); };
  const auto sync_folders = [&] {
    std::vector<fs::path> folders{root / marked_key()};
    for (const fs::path& folder : folders_changed_by(journal)) {
      if (is_present(root / folder, root)) folders.push_back(root / folder);
    }
    require_written(sync_paths(folders), root);
  };

  for (std::size_t index = 0; index < journal.removed.size(); ++index) {
    const fs::path aside = root / marked_key(fmt::format("removed-{}", index));
    const fs::path folder = (root / journal.removed[index]).parent_path();
    if (is_present(aside, root)) continue;
    if (is_present(folder, root)) {
      fs::rename(folder, aside, error);
    } else {
      fs::create_directory(aside, error);
    }
    check();
  }
  if (!journal.removed.empty()) sync_folders();

  // Chunks have the lower numbers, so other programs find an array's cells before its metadata.
  std::map<std::size_t, fs::path> by_number;
  for (const auto& [key, number] : journal.put) by_number[number] = root / key;
  for (const auto& [number, file] : by_number) {
    const fs::path waiting = root / marked_key(std::to_string(number));
    if (!is_present(waiting, root)) continue;
    fs::create_directories(file.parent_path(), error);
    if (!error) fs::rename(waiting, file, error);
    check();
  }
  for (const std::string& key : journal.erased) {
    fs::remove(root / key, error);
    check();
  }
  sync_folders();

  // The journal is what readers look for, and the rest is litter once it has gone.
  fs::remove(root / marked_key(journal_name), error);
  check();
  require_written(sync_paths({root / marked_key()}), root);
}

}  // namespace chunkrun::zarr
