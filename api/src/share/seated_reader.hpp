#pragma once

#include <mutex>

#include "share/segment.hpp"

namespace chunkrun {

/// A reader's side of a segment: a seat, and the step that the job holds for it. Thread-safe.
class SeatedReader {
 public:
  /// As for SharedStep.
  SeatedReader(std::string name, const std::vector<std::string>& fields, std::stop_token stop);
  ~SeatedReader() { release(); }
  SeatedReader(const SeatedReader&) = delete;
  SeatedReader& operator=(const SeatedReader&) = delete;

  const JobStatus& job() const { return segment_.description().status; }
  std::int64_t step() const { return step_; }
  std::int64_t slice() const { return slice_; }

  /// Throws UsageError unless the job holds that field for this reader.
  std::size_t index_of_held(const std::string& field) const;
  /// Throws IoError or Cancelled.
  void read(std::size_t field, const Box& region, std::byte* cells);
  void release();

 private:
  share::Seat& words() const { return segment_.control().seats[seat_]; }
  std::size_t index_of(const std::string& field) const;
  void take_seat();
  void ask_for_step(std::uint64_t fields);
  /// Returns false if the job ends first.
  bool wait_until(const std::function<bool()>& is_done) const;
  std::int64_t ask_for_part(std::size_t slot, std::size_t field, const Box& part) const;
  void await_part(std::size_t slot, std::int64_t number) const;

  std::string name_;
  share::Segment segment_;
  std::stop_token stop_;
  std::mutex mutex_;
  std::size_t seat_ = 0;
  std::int64_t request_ = 0;
  std::int64_t step_ = 0;
  std::int64_t slice_ = 0;
  bool is_released_ = false;
};

}  // namespace chunkrun
