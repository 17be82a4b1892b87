#pragma once

#include <sys/types.h>

#include "support/files.hpp"

namespace chunkrun::test {

using Words = std::vector<std::string>;

struct Exit {
  /// 128 plus the signal, if one killed it.
  int status = 0;
  std::string out;
  std::string err;
  std::int64_t peak_resident_bytes = 0;
};

/// A program that runs in `folder` with its output captured. It is killed if it is not waited for.
class Process {
 public:
  Process(const fs::path& folder, const Words& words);
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  /// Waits until the program has written `text` to stderr, or has ended.
  void await_message(std::string_view text) const;
  void send(int signal) const;
  /// Sends SIGSTOP, and waits until all the program's threads have stopped or it has ended.
  void pause() const;
  bool has_ended() const;
  Exit wait();

 private:
  Scratch captures_;
  pid_t id_ = 0;
};

/// The binary under test, which stands beside this one.
std::string chunkrun_binary();

/// Runs chunkrun. `environment` holds words such as NAME=VALUE.
Exit run_chunkrun(const Scratch& folder, const Words& arguments, const Words& environment = {});

Words operator+(Words first, const Words& second);

}  // namespace chunkrun::test
