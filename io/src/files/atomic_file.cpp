#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chunkrun/core/descriptor.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/io/atomic_file.hpp>
#include <cstdio>
#include <utility>

#include "files/drafts.hpp"

namespace chunkrun {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view draft_extension = ".partial";
constexpr std::size_t tag_length = 16;

}  // namespace

AtomicFile::AtomicFile(const fs::path& target, IfExists if_exists)
    : target_(without_links(target)), draft_(draft_for(target_)), if_exists_(if_exists) {
  std::error_code error;
  const fs::file_status status = fs::status(target_, error);
  if (!fs::status_known(status)) throw UsageError(cannot_write(target, error.message()));
  if (!target_.has_filename() || fs::is_directory(status)) {
    throw UsageError(cannot_write(target, "it names a folder, and not a file"));
  }
  if (fs::exists(status) && !fs::is_regular_file(status)) {
    throw UsageError(cannot_write(target, "it is not an ordinary file"));
  }
  if (fs::exists(status) && if_exists == IfExists::refuse) {
    throw UsageError(fmt::format("{} already exists. Choose another name, or ask to replace it.",
                                 quote(target.string())));
  }
  if (const int code = create_draft(); code != 0) {
    throw UsageError(
        cannot_write(target, code == ENOENT ? "its folder does not exist" : describe_errno(code)));
  }
  remove_draft();
}

AtomicFile::~AtomicFile() {
  remove_draft();
}

std::string AtomicFile::tag_of(const fs::path& draft) {
  const std::string dotted = draft.stem().extension();
  const bool is_draft = draft.extension() == draft_extension &&
                        draft.filename().string().starts_with('.') &&
                        dotted.size() == 1 + tag_length &&
                        dotted.find_first_not_of("0123456789abcdef", 1) == std::string::npos;
  return is_draft ? dotted.substr(1) : "";
}

int AtomicFile::create_draft() {
  const Descriptor file(open(draft_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (file.get() < 0) return errno;
  has_draft_ = true;
  // A replacement is no more widely readable than what it replaces.
  if (struct stat old{}; stat(target_.c_str(), &old) == 0)
    fchmod(file.get(), (old.st_mode & 0777) | 0600);
  return 0;
}

void AtomicFile::remove_draft() {
  if (std::exchange(has_draft_, false)) unlink(draft_.c_str());
}

const fs::path& AtomicFile::draft() {
  if (const int code = has_draft_ ? 0 : create_draft(); code != 0) {
    throw IoError(cannot_write(target_, describe_errno(code)));
  }
  return draft_;
}

void AtomicFile::commit() {
  int code = sync_path(draft());
  if (code == 0 && if_exists_ == IfExists::refuse) code = rename_without_replacing(draft_, target_);
  if (code == 0 && if_exists_ == IfExists::replace && rename(draft_.c_str(), target_.c_str()) != 0)
    code = errno;
  if (code == EEXIST) {
    // The work is done and whole, so it is kept.
    has_draft_ = false;
    throw IoError(
        fmt::format("{} appeared while the job ran, and was left alone. The result is in {}.",
                    quote(target_.string()), quote(draft_.string())));
  }
  if (code != 0) throw IoError(cannot_write(target_, describe_errno(code)));
  has_draft_ = false;
  // Some file systems cannot sync a folder, and the file is whole either way.
  sync_path(target_.parent_path());
}

}  // namespace chunkrun
