#include "sleep/sleep.hpp"

#include "sleep/still_start.hpp"

namespace chunkrun {
namespace {

// Searching for unchanged tiles costs about as much as six fused steps, so without a hint that
// there are any, the first search waits for this many.
constexpr std::int64_t first_look = 512;
// An extra epoch of one step is not worth it for fewer steps than this.
constexpr std::int64_t fewest_steps_left = 32;
constexpr double most_share_awake = 0.85;

}  // namespace

Sleep::Sleep(const RunSetup& setup, HostTier& host, RunGuard& guard)
    : setup_(setup),
      host_(host),
      guard_(guard),
      work_(setup.work),
      finder_(setup),
      is_enabled_(setup.prepared.words.changes > 0),
      next_look_(setup.run.options.first_step + first_look) {}

std::vector<Box> Sleep::with_taps(std::vector<Box> changes) const {
  if (const StepTable* table = setup_.run.rule->step_table()) {
    for (const Box& box : table->cells()) changes.push_back(box);
  }
  return changes;
}

bool Sleep::is_promising(const std::vector<Box>& changes) const {
  return cheapest_awake_tiles(work_, setup_.prepared.machines.front(), changes,
                              2 * fewest_steps_left)
             .share < most_share_awake;
}

void Sleep::look_at_start() {
  // A second epoch needs somewhere to keep the first one's results.
  Plan shorter = setup_.prepared.plan;
  shorter.epoch = 1;
  may_shorten_ = !work_.epoch && (setup_.prepared.plan.epoch < work_.steps || work_.check_every ||
                                  forecast(work_, shorter, true).scratch_bytes == 0);
  std::vector<Box> changes = with_taps(first_changes(setup_, host_));
  if (is_promising(changes)) changes_ = std::move(changes);
  has_hint_ = changes_ || (work_.steps > fewest_steps_left && looks_still(setup_, host_));
}

std::vector<Box> Sleep::begin(EpochSteps& steps) {
  std::vector<Box> awake{Box::of(work_.tiling.counts())};
  if (!is_enabled_) return awake;
  const bool is_first = steps.first_step == setup_.run.options.first_step;
  if (is_first) look_at_start();
  const Machine& machine = setup_.prepared.machines.front();
  const bool is_resident = are_all_resident(setup_.prepared.plan.bands);
  if (changes_) {
    // Changes die down as well as spread, so an epoch is not much longer than the run so far.
    if (may_shorten_ && is_resident && !changes_->empty())
      steps.shorten_to(std::max<std::int64_t>(256, steps.first_step));
    AwakeTiles tiles = (may_shorten_ ? cheapest_awake_tiles : awake_tiles)(
        work_, machine, *changes_, steps.count());
    steps.shorten_to(tiles.steps);
    awake = std::move(tiles.boxes);
  } else if (may_shorten_ && has_hint_ && (is_resident || is_first) &&
             work_.steps - steps.first_step > fewest_steps_left) {
    steps.shorten_to(1);
    keep_backed_tiles();
  } else if (may_shorten_ && is_resident && !work_.check_every &&
             steps.first_step + steps.count() > next_look_ + first_look / 2) {
    steps.shorten_to(round_up(std::max<std::int64_t>(1, next_look_ - steps.first_step),
                              machine.kernel.fused_steps));
  }
  const std::int64_t end = steps.first_step + steps.count();
  is_examining_ = end < work_.steps && (has_hint_ || end >= next_look_ ||
                                        (work_.check_every && steps.count() >= fewest_steps_left));
  steps.ends_with_one_step = is_examining_ && has_hint_;
  saw_last_step_ = true;
  return awake;
}

void Sleep::examine(const WindowStepper& stepper, const Window& window) {
  if (!is_examining_) return;
  saw_last_step_ = saw_last_step_ && stepper.ended_with_one_step();
  finder_.examine(stepper, window);
}

void Sleep::end(const EpochSteps& steps, const std::function<void()>& catch_up) {
  changes_.reset();
  if (!is_examining_) return;
  catch_up();
  const std::vector<std::pair<std::size_t, Box>> found = finder_.collect(guard_);
  restore_unchanged(found);
  std::vector<Box> changes;
  changes.reserve(found.size());
  for (const auto& change : found) changes.push_back(change.second);
  changes = with_taps(std::move(changes));
  const std::int64_t done = steps.first_step + steps.count();
  // A fused launch shows no change in cells that oscillate with its period. So after a hint has
  // proved false, the next must wait for a scheduled search.
  const std::int64_t start = setup_.run.options.first_step;
  const bool may_hint = saw_last_step_ || done >= next_look_ || next_look_ == start + first_look;
  if (done >= next_look_ || has_hint_) next_look_ = done + std::max(first_look, done - start);
  has_hint_ = may_hint && is_promising(changes);
  if (has_hint_ && saw_last_step_) changes_ = std::move(changes);
}

// Unchanged tiles get their old versions back after the step, so that a sparse grid stays sparse.
void Sleep::keep_backed_tiles() {
  for (std::size_t field = 0; field < setup_.run.grids.size(); ++field) {
    const FieldAccess access = work_.footprint.fields[field];
    std::vector<TileRef>& kept = backed_tiles_.emplace_back();
    if (access.read && access.written) kept = setup_.run.grids[field]->tiles;
    std::replace_if(
        kept.begin(), kept.end(), [](const TileRef& tile) { return !tile->is_backed(); }, nullptr);
  }
}

void Sleep::restore_unchanged(const std::vector<std::pair<std::size_t, Box>>& changes) {
  for (std::size_t field = 0; field < backed_tiles_.size(); ++field) {
    std::vector<TileRef>& kept = backed_tiles_[field];
    if (kept.empty()) continue;
    for (const auto& change : changes) kept[change.first].reset();
    for (std::size_t index = 0; index < kept.size(); ++index) {
      if (kept[index]) setup_.run.grids[field]->tiles[index] = std::move(kept[index]);
    }
  }
  backed_tiles_.clear();
}

}  // namespace chunkrun
