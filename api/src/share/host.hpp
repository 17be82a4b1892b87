#pragma once

#include <chunkrun/core/stopwatch.hpp>
#include <chunkrun/paging/run_observer.hpp>

#include "share/segment.hpp"

namespace chunkrun::share {

/// The job's side of a segment: it publishes figures, holds steps and serves regions of them. It
/// never waits for a reader. Its runs must observe the status's fields, in that order.
class Host final : public RunObserver {
 public:
  /// A step is taken back from a reader that asks for nothing in `most_idle_seconds`. Throws
  /// UsageError.
  Host(const std::string& name, JobStatus status, double most_idle_seconds = 60);

  /// To be called between runs.
  void begin_slice(std::int64_t slice);
  /// Between runs, or on the manager's thread. `index` is among the status's records.
  void note(std::size_t index, const RecordValue& latest) { status_.records.at(index) = latest; }
  /// Any thread may call it.
  void withdraw() const { segment_.withdraw(); }

  std::int64_t at_barrier(RunView& view) override;
  void meanwhile(RunView& view) override;
  bool is_in_demand() const override;
  void at_end(RunView& view) override;
  void let_go() noexcept override;

 private:
  /// What the job knows of a seat, out of any reader's reach.
  struct Guest {
    std::int64_t request = 0;
    std::map<std::int64_t, std::unique_ptr<HeldGrid>> grids;
    double last_heard = 0;
    std::array<std::int64_t, slots_in_seat> asked{};
    std::array<std::atomic<bool>, slots_in_seat> is_filling{};
  };

  void count_steps(const RunView& view);
  void publish(const RunView& view);
  void answer(RunView& view, std::size_t seat);
  void serve(RunView& view, std::size_t seat, std::size_t slot);
  void check_on(std::size_t seat);
  void take_back(std::size_t seat, Verdict verdict);

  JobStatus status_;
  Segment segment_;
  double most_idle_seconds_;
  Stopwatch watch_;
  std::optional<double> first_barrier_;
  bool is_first_in_slice_ = true;
  double next_round_ = 0;
  std::array<Guest, seat_count> guests_;
};

}  // namespace chunkrun::share
