#pragma once

#include <memory>

#include "share/layout.hpp"

namespace chunkrun::share {

/// For example "'shm://NAME'", for messages.
std::string label_of(const std::string& name);

/// The shared memory of one job of this user's, as the job or a reader has it mapped.
///
/// Locks on the file's bytes show who is alive, since they go with a process however it ends. The
/// job has byte 0, and each seat has one of the next. Nobody ever waits for one.
class Segment {
 public:
  /// For the job, whose destructor removes it. Those of dead jobs are removed first. Throws
  /// UsageError.
  Segment(const std::string& name, const Description& description);
  /// For a reader. Throws UsageError.
  explicit Segment(const std::string& name);
  ~Segment();
  Segment(const Segment&) = delete;
  Segment& operator=(const Segment&) = delete;

  const Description& description() const { return description_; }
  Control& control() const;
  std::byte* cells(std::size_t seat, std::size_t slot) const;

  /// Removes the job's segment from /dev/shm now. It stays mapped.
  void withdraw() const;

  /// These two tell of locks that others hold.
  bool is_job_alive() const;
  bool is_taken(std::size_t seat) const;
  bool try_to_take(std::size_t seat) const;
  void leave(std::size_t seat) const;

 private:
  struct Memory;

  void create(const std::string& name);
  void map();

  Description description_;
  std::unique_ptr<Memory> memory_;
};

}  // namespace chunkrun::share
