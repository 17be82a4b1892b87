#include "zarr_writing/draft_store.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <chunkrun/core/text.hpp>

#include "files/drafts.hpp"
#include "zarr/folder.hpp"
#include "zarr/zarr_file.hpp"
#include "zarr_writing/store_lock.hpp"

namespace chunkrun::zarr {
namespace {

namespace fs = std::filesystem;

fs::path without_last_slash(fs::path path) {
  while (!path.has_filename() && path.has_relative_path()) path = path.parent_path();
  return path;
}

// Any folder may have a file of that name, and only a store's says what it is.
bool is_store(const fs::path& folder) try {
  return std::ranges::any_of(std::array{"zarr.json", ".zgroup", ".zarray"}, [&](const char* name) {
    const std::optional<Json> document = Folder(folder).document(name);
    return document && member(*document, "zarr_format").is_number();
  });
} catch (const ReadFailure& failure) {
  throw UsageError(cannot_write(
      folder, fmt::format("only a Zarr store is replaced, and it has {}", failure.what())));
}

}  // namespace

DraftStore::DraftStore(const fs::path& target, IfExists if_exists, const Team& team)
    : target_(without_last_slash(without_links(without_last_slash(target)))),
      draft_(draft_for(target_)),
      if_exists_(if_exists) {
  if (team.rank == 0) {
    require_writable();
    if (mkdir(draft_.c_str(), 0777) != 0)
      throw UsageError(cannot_write(
          target_, errno == ENOENT ? "its folder does not exist" : describe_errno(errno)));
    rmdir(draft_.c_str());
    // A store that another writer holds is refused now, and not after the work.
    if (is_node(target_)) StoreLock{target_};
  }
  draft_.replace_filename(team.exchange(draft_.filename()).front());
}

DraftStore::~DraftStore() {
  std::error_code ignored;
  if (!is_kept_) fs::remove_all(draft_, ignored);
}

void DraftStore::require_writable() const {
  std::error_code error;
  const fs::file_status status = fs::status(target_, error);
  if (!fs::status_known(status)) throw UsageError(cannot_write(target_, error.message()));
  // That store's locks and consolidated metadata would know nothing of it.
  if (is_node(fs::absolute(target_, error).parent_path()))
    throw UsageError(cannot_write(
        target_, "it would lie in another Zarr store, which only a commit may change"));
  if (!fs::exists(status)) return;
  if (target_.filename() == "." || target_.filename() == "..")
    throw UsageError(cannot_write(target_, "a store needs a name of its own"));
  if (!fs::is_regular_file(status) && !(fs::is_directory(status) && is_store(target_)))
    throw UsageError(
        cannot_write(target_, "it exists and is not a Zarr store, so it is never replaced"));
  if (if_exists_ == IfExists::refuse)
    throw UsageError(fmt::format("{} already exists. Choose another name, or ask to replace it.",
                                 quote(target_.string())));
}

// Afterwards the draft's name holds what was replaced.
void DraftStore::replace_target() {
  require_writable();
  std::optional<StoreLock> writer;
  const Descriptor old(open(target_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (old.get() >= 0) {
    writer.emplace(target_);
    wait_for_readers(old, target_, usual_patience, {});
    // A replacement is no more widely readable than what it replaces.
    if (struct stat status{}; fstat(old.get(), &status) == 0)
      chmod(draft_.c_str(), (status.st_mode & 07777) | 0700);
  }
  if (renameat2(AT_FDCWD, draft_.c_str(), AT_FDCWD, target_.c_str(), RENAME_EXCHANGE) == 0) return;
  if (errno != EINVAL && errno != ENOSYS) require_written(errno, target_);
  const fs::path aside = draft_for(target_);
  if (rename(target_.c_str(), aside.c_str()) != 0) require_written(errno, target_);
  if (rename(draft_.c_str(), target_.c_str()) != 0) {
    const int code = errno;
    rename(aside.c_str(), target_.c_str());
    require_written(code, target_);
  }
  draft_ = aside;
}

void DraftStore::commit() {
  std::vector<fs::path> all{draft_};
  std::error_code error;
  for (fs::recursive_directory_iterator entry(draft_, error), end; !error && entry != end;
       entry.increment(error))
    all.push_back(entry->path());
  require_written(error ? error.value() : sync_paths(all), target_);

  const int code = rename_without_replacing(draft_, target_);
  if (code != EEXIST) require_written(code, target_);
  try {
    if (code == EEXIST && if_exists_ == IfExists::refuse)
      throw IoError(fmt::format("{} appeared while the job ran, and was left alone.",
                                quote(target_.string())));
    if (code == EEXIST) replace_target();
  } catch (const Error& refusal) {
    // The work is done and whole, so it is kept.
    is_kept_ = true;
    throw IoError(fmt::format("{} The result is in {}.", refusal.what(), quote(draft_.string())));
  }
  sync_path(target_.parent_path());
  fs::remove_all(draft_, error);
}

}  // namespace chunkrun::zarr
