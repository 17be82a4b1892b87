#include "checkpoint/folder.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>

#include <array>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/core/units.hpp>
#include <chunkrun/io/atomic_file.hpp>
#include <chunkrun/io/file_unavailable.hpp>
#include <climits>
#include <thread>

#include "checkpoint/manifest_file.hpp"
#include "checkpoint/output_claims.hpp"
#include "checkpoint/small_files.hpp"

namespace chunkrun {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view lock_name = "lock";
constexpr std::string_view current_name = "checkpoint.h5";

std::optional<std::int64_t> part_number(std::string_view name) {
  if (!name.starts_with("part-") || !name.ends_with(".h5")) return std::nullopt;
  return parse_integer(name.substr(5, name.size() - 8));
}

bool is_own_name(std::string_view name) {
  return contains(std::array{lock_name, current_name, OutputClaims::claims_name,
                             OutputClaims::finished_name},
                  name) ||
         part_number(name);
}

// A draft is `.NAME.TAG.partial`.
bool is_own_draft(const fs::path& file) {
  return !AtomicFile::tag_of(file).empty() && is_own_name(file.stem().stem().string().substr(1));
}

std::vector<fs::path> files_in(const fs::path& folder) {
  std::error_code error;
  const fs::directory_iterator entries(folder, error);
  return {begin(entries), end(entries)};
}

bool names_a_process(const std::string& lock_text) {
  const std::vector<std::string_view> words = split(lock_text, ' ');
  return words.size() == 4 && words[0] == "process" && parse_integer(words[1]) && words[2] == "on";
}

bool has_manifest(const fs::path& file) try {
  return !manifest_text(file).empty();
} catch (const FileUnavailable&) {
  throw;
} catch (const UsageError&) {
  return false;
}

}  // namespace

CheckpointFolder::CheckpointFolder(Path path, const std::function<void(const std::string&)>& warn)
    : path_(std::move(path)) {
  std::error_code error;
  fs::create_directories(path_, error);
  const Path lock_file = path_ / lock_name;
  bool is_new = false;
  if (!error) {
    refuse_foreign_files();
    is_new = !fs::exists(lock_file, error);
    lock_ = Descriptor(open(lock_file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
    if (lock_.get() < 0 || access(path_.c_str(), W_OK) != 0)
      error = {errno, std::generic_category()};
  }
  if (error) {
    throw UsageError(fmt::format("cannot keep checkpoints in {}: {}. Give a folder to write in.",
                                 quote(path_.string()), describe_errno(error.value())));
  }
  // An empty lock may be the user's, or that of a job which was killed as it began.
  lock(is_new || !contents_of(lock_file, 1).empty(), warn);
}

void CheckpointFolder::refuse_foreign_files() const {
  const auto require_own = [&](std::string_view name, const auto& is_own) {
    const Path file = path_ / name;
    std::error_code error;
    if (!fs::exists(fs::symlink_status(file, error)) ||
        (fs::is_regular_file(file, error) && is_own(file)))
      return;
    throw UsageError(
        fmt::format("{} does not look like a file of chunkrun's, and checkpoints need its name. "
                    "Move it away, or give them a folder of their own.",
                    quote(file.string())));
  };
  bool was_used = false;
  require_own(lock_name, [&](const Path& file) {
    const std::string text = contents_of(file, kibibyte);
    was_used = names_a_process(text);
    return was_used || text.empty();
  });
  // In a folder that jobs have used, an unreadable checkpoint is taken to be ours, and damaged.
  require_own(current_name, [&](const Path& file) { return was_used || has_manifest(file); });
  for (const std::string_view name : {OutputClaims::claims_name, OutputClaims::finished_name})
    require_own(
        name, [&](const Path& file) { return OutputClaims::is_own_file(file, has_checkpoint()); });
}

void CheckpointFolder::lock(bool may_write, const std::function<void(const std::string&)>& warn) {
  // A job that has just been killed takes a moment to let go.
  for (int tries = 0; flock(lock_.get(), LOCK_EX | LOCK_NB) != 0; ++tries) {
    if (errno != EWOULDBLOCK) {
      warn(fmt::format("the file system of {} has no locks. See that no other job uses it.",
                       quote(path_.string())));
      break;
    }
    if (tries == 10) {
      throw UsageError(fmt::format(
          "the checkpoint folder {} is in use by a running job ({}). Stop that job, or give this "
          "one another folder.",
          quote(path_.string()), printable(trimmed(contents_of(path_ / lock_name)))));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(30));
  }
  if (!may_write) return;
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), HOST_NAME_MAX);
  const std::string holder = fmt::format("process {} on {}\n", getpid(), host.data());
  // A failure does no harm, since an empty lock serves too.
  [[maybe_unused]] const bool is_written =
      ftruncate(lock_.get(), 0) == 0 && write(lock_.get(), holder.data(), holder.size()) > 0;
}

fs::path CheckpointFolder::current() const {
  return path_ / current_name;
}

fs::path CheckpointFolder::part(std::int64_t number) const {
  return path_ / fmt::format("part-{}.h5", number);
}

bool CheckpointFolder::has_checkpoint() const {
  return fs::exists(fs::symlink_status(current()));
}

bool CheckpointFolder::owns(const Path& file) const {
  std::error_code error;
  const Path real = fs::weakly_canonical(fs::absolute(file, error), error);
  return is_own_name(real.filename().string()) && fs::equivalent(real.parent_path(), path_, error);
}

void CheckpointFolder::clear(const std::function<void(const std::string&)>& warn) const {
  if (has_checkpoint() && !has_manifest(current())) {
    Path aside = current().concat(".damaged");
    for (int copy = 2; fs::exists(aside); ++copy)
      aside = current().concat(fmt::format(".damaged-{}", copy));
    fs::rename(current(), aside);
    warn(fmt::format("{} is not a sound checkpoint, so it is kept as {}.",
                     quote(current().string()), quote(aside.string())));
  }
  fs::remove(current());
  sweep(0);
}

void CheckpointFolder::sweep(std::int64_t next_part) const {
  for (const Path& file : files_in(path_)) {
    std::error_code error;
    if (is_own_draft(file) ||
        (part_number(file.filename().string()) >= next_part && manifest_of(file)))
      fs::remove(file, error);
  }
}

std::int64_t CheckpointFolder::free_part(std::int64_t least) const {
  for (const Path& file : files_in(path_)) {
    const std::int64_t number = part_number(file.filename().string()).value_or(-1);
    // A larger number is not a part of ours, and adding to it could overflow.
    if (number < max_grid_side) least = std::max(least, number + 1);
  }
  return least;
}

}  // namespace chunkrun
