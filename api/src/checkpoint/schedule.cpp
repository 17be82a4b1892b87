#include "checkpoint/schedule.hpp"

#include <algorithm>
#include <chunkrun/core/plan.hpp>

namespace chunkrun {
namespace {

// Epochs that go by the clock start short and grow, since only a measurement gives the speed.
constexpr std::int64_t first_steps = 8;
constexpr std::int64_t most_growth = 8;
// The planner keeps epochs far shorter than this, unless they must be long to be cheap.
constexpr double long_seconds = 60;

}  // namespace

CheckpointSchedule::CheckpointSchedule(const CheckpointOptions& options, bool is_saved)
    : every_(options.every), time_limit_(options.time_limit), is_saved_(is_saved) {}

void CheckpointSchedule::measure(const Barrier& now) {
  if (!previous_) {
    last_saved_ = now;
  } else if (now.steps > previous_->steps) {
    epoch_seconds_ = now.seconds - previous_->seconds;
    shortest_epoch_seconds_ =
        epoch_steps_ == 0 ? epoch_seconds_ : std::min(shortest_epoch_seconds_, epoch_seconds_);
    epoch_steps_ = now.steps - previous_->steps;
    is_saved_ = false;
  }
  previous_ = now;
}

bool CheckpointSchedule::is_due(const Barrier& now) const {
  if (const auto* steps = std::get_if<std::int64_t>(&every_))
    return now.steps / *steps > last_saved_.steps / *steps;
  return now.seconds - last_saved_.seconds >= std::get<Seconds>(every_).count();
}

std::int64_t CheckpointSchedule::steps_within(double seconds) const {
  if (epoch_steps_ == 0) return first_steps;
  const double growth = std::min<double>(most_growth, seconds / std::max(epoch_seconds_, 1e-9));
  return static_cast<std::int64_t>(growth * static_cast<double>(epoch_steps_));
}

std::int64_t CheckpointSchedule::steps_in_interval(const Barrier& now) const {
  if (const auto* steps = std::get_if<std::int64_t>(&every_)) return *steps - now.steps % *steps;
  const double interval = std::get<Seconds>(every_).count();
  if (interval >= long_seconds) return max_steps;
  // A little over the interval, lest an epoch end just short of it. Writing sets a pace too.
  return std::max(first_steps, steps_within(std::max(1.1 * interval, now.write_seconds)));
}

std::int64_t CheckpointSchedule::steps_before_limit(const Barrier& now) const {
  if (!time_limit_) return max_steps;
  const double limit = time_limit_->count();
  const double to_exit = std::min(10.0, limit / 10);
  const double to_write = (now.is_writing ? 3 : 2) * now.write_seconds;
  const double spare = limit - now.seconds - to_write - to_exit;
  // However short the limit is, each job gets a little further than the last.
  if (epoch_steps_ == 0) return spare > 0 ? first_steps : 1;
  if (spare <= std::max(shortest_epoch_seconds_, to_exit / 4)) return 0;
  // Plan for half the time that is left, so that the limit holds even if the speed halves.
  return steps_within(spare / 2);
}

CheckpointSchedule::Decision CheckpointSchedule::decide(const Barrier& now) {
  measure(now);
  const std::int64_t most_steps =
      now.is_asked_to_stop ? 0 : std::min(steps_in_interval(now), steps_before_limit(now));
  const bool saves = !is_saved_ && (most_steps == 0 || (is_due(now) && !now.is_writing));
  if (saves) {
    last_saved_ = now;
    is_saved_ = true;
  }
  return {saves, most_steps};
}

}  // namespace chunkrun
