#include "files/locks.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <array>
#include <chunkrun/core/text.hpp>
#include <chunkrun/io/file_unavailable.hpp>
#include <fstream>
#include <set>
#include <sstream>
#include <thread>

#include "files/drafts.hpp"

namespace chunkrun {
namespace {

std::string name_of_process(const std::string& number) {
  if (number == std::to_string(getpid())) return "this process";
  std::string program;
  std::getline(std::ifstream(fmt::format("/proc/{}/comm", number)), program);
  return fmt::format("process {}{}", number,
                     program.empty() ? "" : " (" + printable(program) + ")");
}

std::string own_signature() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return fmt::format("process {} on {}\n", getpid(), host.data());
}

std::string signature_in(const Descriptor& file) {
  std::array<char, 320> text{};
  return pread(file.get(), text.data(), text.size() - 1, 0) > 0 ? printable(trimmed(text.data()))
                                                                : "";
}

}  // namespace

LockOutcome take_lock(const Descriptor& file, int kind, Seconds patience,
                      const std::stop_token& stop) {
  const auto start = std::chrono::steady_clock::now();
  while (flock(file.get(), kind | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK && errno != EINTR) return LockOutcome::unsupported;
    if (std::chrono::steady_clock::now() - start >= patience) return LockOutcome::busy;
    if (stop.stop_requested()) throw Cancelled();
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return LockOutcome::taken;
}

std::string holders_of(const Descriptor& file) {
  struct stat status {};
  fstat(file.get(), &status);
  const std::string place =
      fmt::format("{:02x}:{:02x}:{}", major(status.st_dev), minor(status.st_dev), status.st_ino);
  std::set<std::string> holders;
  std::ifstream locks("/proc/locks");
  for (std::string line; std::getline(locks, line);) {
    // As in "1: FLOCK ADVISORY READ 12 08:01:345 0 EOF".
    std::array<std::string, 6> words;
    std::istringstream stream(line);
    for (std::string& word : words) stream >> word;
    if (words[5] == place) holders.insert(name_of_process(words[4]));
  }
  return holders.empty() ? "another reader" : fmt::format("{}", fmt::join(holders, " and "));
}

bool still_names(const std::filesystem::path& path, const Descriptor& file) {
  struct stat named {};
  struct stat opened {};
  return stat(path.c_str(), &named) == 0 && fstat(file.get(), &opened) == 0 &&
         named.st_dev == opened.st_dev && named.st_ino == opened.st_ino;
}

WriterLock::WriterLock(std::filesystem::path file, const std::filesystem::path& guarded)
    : path_(std::move(file)) {
  // The last holder removes the file, which may be between the opening and the locking.
  for (int tries = 0; tries == 0 || !still_names(path_, file_); ++tries) {
    file_ = Descriptor(open(path_.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666));
    if (file_.get() < 0 || tries == 100)
      throw FileUnavailable(cannot_write(guarded, describe_errno(errno)));
    // A writer that has just been killed takes a moment to let go.
    const LockOutcome outcome = take_lock(file_, LOCK_EX, Seconds(0.3));
    const std::string holder = signature_in(file_);
    if (outcome == LockOutcome::taken || (outcome == LockOutcome::unsupported && holder.empty()))
      continue;
    throw FileUnavailable(
        fmt::format("{} is open for writing by {}, and takes one writer at a time. {}",
                    quote(guarded.string()), holder.empty() ? "another process" : holder,
                    outcome == LockOutcome::busy
                        ? "Try again when that has ended."
                        : fmt::format("If that has ended, remove {}.", quote(path_.string()))));
  }
  const std::string signature = own_signature();
  const int code = ftruncate(file_.get(), 0) != 0
                       ? errno
                       : move_all(pwrite, file_, signature.data(), std::ssize(signature), 0);
  if (code == 0) return;
  unlink(path_.c_str());
  throw FileUnavailable(cannot_write(guarded, describe_errno(code)));
}

WriterLock::~WriterLock() {
  if (still_names(path_, file_)) unlink(path_.c_str());
}

}  // namespace chunkrun
