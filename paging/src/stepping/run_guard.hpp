#pragma once

#include <chunkrun/core/error.hpp>
#include <chunkrun/paging/ranks.hpp>

#include "lanes/failure.hpp"
#include "stepping/launch_schedule.hpp"

namespace chunkrun {

/// What a run does about a request to stop, or a failure that leaves its cells valid, that comes
/// within an epoch. A sweep drops old tile versions as it goes, unless they are kept for `rewind`.
enum class MidEpoch { lose_grids, finish, rewind };

/// Decides when a failure or a request to stop ends a run.
class RunGuard {
 public:
  RunGuard(Failure& failure, Ranks& ranks, std::stop_token stop, MidEpoch mid_epoch)
      : failure_(failure),
        ranks_(ranks),
        stop_(std::move(stop)),
        mid_epoch_(mid_epoch),
        pass_on_stop_(stop_, [this] { give_up_.request_stop(); }) {
    if (keeps_grids()) failure.spare_work();
  }

  bool keeps_grids() const { return mid_epoch_ != MidEpoch::lose_grids; }
  bool rewinds_epochs() const { return mid_epoch_ == MidEpoch::rewind; }

  /// Says whether the run holds the tiles with which its epoch started, and so may end at once.
  void set_can_rewind(bool can_rewind) { can_rewind_ = can_rewind; }
  /// For the launches that are submitted now.
  EarlyEnd early_end() const {
    if (can_rewind_) return {give_up_.get_token(), true};
    return {keeps_grids() ? std::stop_token() : stop_};
  }
  /// Ends those that were submitted while it could rewind.
  void give_up() { give_up_.request_stop(); }

  /// Throws if the run must end at once.
  void check() {
    failure_.rethrow(can_rewind_ ? Failure::Stops::nothing : Failure::Stops::work);
    is_cancelled_ = stop_.stop_requested();
    if (is_cancelled_ && (can_rewind_ || !keeps_grids())) throw Cancelled();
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
  MidEpoch mid_epoch_;
  std::stop_source give_up_;
  std::stop_callback<std::function<void()>> pass_on_stop_;
  bool can_rewind_ = false;
  bool is_cancelled_ = false;
};

}  // namespace chunkrun
