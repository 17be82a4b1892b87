#pragma once

#include <chunkrun/core/error.hpp>
#include <chunkrun/paging/ranks.hpp>

#include "lanes/failure.hpp"

namespace chunkrun {

/// Decides when a failure or a request to stop ends a run.
///
/// A sweep drops old tile versions as it goes, so to end within one is to lose the grids. A run
/// that `finishes_epochs` therefore puts off whatever leaves its cells valid until the epoch's end.
class RunGuard {
 public:
  RunGuard(Failure& failure, Ranks& ranks, std::stop_token stop, bool finishes_epochs)
      : failure_(failure),
        ranks_(ranks),
        stop_(std::move(stop)),
        finishes_epochs_(finishes_epochs) {
    if (finishes_epochs) failure.spare_work();
  }

  bool finishes_epochs() const { return finishes_epochs_; }

  /// Throws if the run must end at once.
  void check() {
    failure_.rethrow(Failure::Stops::work);
    is_cancelled_ = stop_.stop_requested();
    if (is_cancelled_ && !finishes_epochs_) throw Cancelled();
    ranks_.check();
  }

  /// Calls back into the user's code, unless something has failed already.
  template <class Callback>
  void call(const Callback& callback) {
    try {
      if (!failure_.occurred()) callback();
    } catch (...) {
      failure_.record(std::current_exception(), Failure::Stops::nothing);
      check();
    }
  }

  /// Whether it has put off a reason to end.
  bool should_end() const { return is_cancelled_ || failure_.occurred(); }

 private:
  Failure& failure_;
  Ranks& ranks_;
  std::stop_token stop_;
  bool finishes_epochs_;
  bool is_cancelled_ = false;
};

}  // namespace chunkrun
