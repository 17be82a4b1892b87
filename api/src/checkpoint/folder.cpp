#include "folder.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>

#include <array>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/io/atomic_file.hpp>
#include <climits>
#include <fstream>
#include <thread>

namespace chunkrun {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view lock_name = "lock";
constexpr std::string_view current_name = "checkpoint.h5";
constexpr std::string_view claims_name = "outputs";
constexpr std::string_view finished_name = "finished";

std::optional<std::int64_t> part_number(std::string_view name) {
  if (!name.starts_with("part-") || !name.ends_with(".h5")) return std::nullopt;
  return parse_integer(name.substr(5, name.size() - 8));
}

bool is_own_name(std::string_view name) {
  return contains(std::array{lock_name, current_name, claims_name, finished_name}, name) ||
         part_number(name);
}

// The name that AtomicFile would give this draft, or the start of a very long one. Empty if it is
// not a draft.
std::string_view target_of_draft(std::string_view name) {
  constexpr std::size_t suffix = std::string_view(".0123456789abcdef.partial").size();
  if (name.size() <= suffix + 1 || !name.starts_with('.') || !name.ends_with(".partial")) return {};
  return name[name.size() - suffix] == '.' ? name.substr(1, name.size() - suffix - 1) : "";
}

template <class Test>
void remove_where(const fs::path& folder, Test test) {
  std::error_code error;
  std::vector<fs::path> doomed;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    if (test(entry.path().filename().string())) doomed.push_back(entry.path());
  }
  for (const fs::path& file : doomed) fs::remove(file, error);
}

// Empty if there is no such file.
std::string contents_of(const fs::path& file) {
  std::ifstream stream(file);
  std::string text;
  for (char next = 0; stream.get(next);) text += next;
  if (stream.eof() || (!stream.is_open() && errno == ENOENT)) return text;
  throw IoError(fmt::format("cannot read {}: {}.", quote(file.string()),
                            std::generic_category().message(errno)));
}

void replace_contents(const fs::path& path, const std::string& text) {
  AtomicFile file(path, IfExists::replace);
  if (!(std::ofstream(file.draft()) << text << std::flush))
    throw IoError(fmt::format("cannot write {}: {}.", quote(path.string()),
                              std::generic_category().message(errno)));
  file.commit();
}

std::string line_for(const fs::path& output) {
  return printable(output.string()) + '\n';
}

}  // namespace

CheckpointFolder::CheckpointFolder(Path path, const std::function<void(const std::string&)>& warn)
    : path_(std::move(path)) {
  std::error_code error;
  fs::create_directories(path_, error);
  if (!error) {
    was_used_before_ = fs::exists(path_ / lock_name, error);
    lock_ = Descriptor(open((path_ / lock_name).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
    if (lock_.get() < 0 || access(path_.c_str(), W_OK) != 0)
      error = {errno, std::generic_category()};
  }
  if (error) {
    throw UsageError(fmt::format("cannot keep checkpoints in {}: {}. Give a folder to write in.",
                                 quote(path_.string()), error.message()));
  }
  lock(warn);
}

void CheckpointFolder::lock(const std::function<void(const std::string&)>& warn) {
  // A job that has just been killed takes a moment to let go.
  for (int tries = 0; flock(lock_.get(), LOCK_EX | LOCK_NB) != 0; ++tries) {
    if (errno != EWOULDBLOCK) {
      if (warn) {
        warn(fmt::format("the file system of {} has no locks. See that no other job uses it.",
                         quote(path_.string())));
      }
      return;
    }
    if (tries == 10) {
      throw UsageError(fmt::format(
          "the checkpoint folder {} is in use by a running job ({}). Stop that job, or give this "
          "one another folder.",
          quote(path_.string()), printable(trimmed(contents_of(path_ / lock_name)))));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(30));
  }
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), HOST_NAME_MAX);
  const std::string holder = fmt::format("process {} on {}\n", getpid(), host.data());
  // Only the message above needs it, so a failure does no harm.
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

void CheckpointFolder::clear() const {
  for (const std::string_view name : {finished_name, claims_name, current_name})
    fs::remove(path_ / name);
}

void CheckpointFolder::sweep(std::int64_t next_part, const std::vector<Path>& outputs) const {
  remove_where(path_, [&](const std::string& name) {
    return is_own_name(target_of_draft(name)) || part_number(name) >= next_part;
  });
  if (!was_used_before_) return;
  for (const Path& output : outputs) {
    remove_where(output.parent_path(), [&](const std::string& name) {
      return target_of_draft(name) == output.filename().string();
    });
  }
}

void CheckpointFolder::claim(const std::vector<Path>& outputs) const {
  std::string text = contents_of(path_ / claims_name);
  for (const Path& output : outputs) {
    if (!has_claimed(output)) text += line_for(output);
  }
  replace_contents(path_ / claims_name, text);
}

bool CheckpointFolder::has_claimed(const Path& output) const {
  return fmt::format("\n{}", contents_of(path_ / claims_name))
             .find(fmt::format("\n{}", line_for(output))) != std::string::npos;
}

void CheckpointFolder::mark_finished(const std::string& summary) const {
  replace_contents(path_ / finished_name, summary);
}

bool CheckpointFolder::is_finished(const std::string& summary) const {
  return contents_of(path_ / finished_name) == summary;
}

void CheckpointFolder::mark_unfinished() const {
  fs::remove(path_ / finished_name);
}

}  // namespace chunkrun
