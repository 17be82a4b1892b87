#include "run/queued_runs.hpp"

#include <chunkrun/core/error.hpp>

#include "run/run_operator.hpp"

namespace chunkrun {
namespace {

// Whether it only steps its grids, and tells no one until it is over.
bool is_plain(const RunRequest& run) {
  const RunOptions& options = run.options;
  return run.rule->is_same_as(*run.rule) && run.rule->stop_test() == nullptr &&
         run.rule->step_table() == nullptr && run.rule->recorder() == nullptr &&
         run.outputs.empty() && run.snapshots.empty() && !run.observer && !options.every &&
         !options.only_plans && !options.discards_grids && !options.on_start &&
         !options.on_progress && !options.stop.stop_possible() && options.first_step >= 0 &&
         run.has_steps() && options.steps <= max_steps;
}

class RunSeries final : public CallSeries {
 public:
  RunSeries(RunRequest run, std::shared_ptr<RunSummary> summary)
      : run_(std::move(run)),
        members_{{run_.options.first_step, run_.options.steps, std::move(summary)}} {}

  bool absorb(CallSeries& next) override {
    auto* other = dynamic_cast<RunSeries*>(&next);
    if (other == nullptr || other->run_.grids != run_.grids ||
        other->run_.options.epoch != run_.options.epoch ||
        !run_.rule->is_same_as(*other->run_.rule))
      return false;
    Member& member = other->members_.front();
    // An operator that lets tiles sleep takes no notice of which step it is at.
    if (member.first_step != members_.back().end_step && !run_.rule->footprint().lets_tiles_sleep)
      return false;
    members_.push_back(std::move(member));
    return true;
  }

  void make(Store& store, const std::function<void(std::exception_ptr)>& finish) override {
    bool one_at_a_time = false;
    for (std::span<Member> left(members_); !left.empty();) {
      const std::span<Member> merged = left.first(one_at_a_time ? 1 : left.size());
      const Ending ending = make_as_one(store, merged);
      // A merged run may be refused although its calls would not be, so they are tried one by one.
      if (ending.was_refused && merged.size() > 1) {
        one_at_a_time = true;
        continue;
      }
      for (std::size_t i = 0; i < ending.whole_members; ++i) finish(nullptr);
      if (ending.error) finish(ending.error);
      left = left.subspan(ending.whole_members + (ending.error ? 1 : 0));
    }
  }

 private:
  struct Member {
    std::int64_t first_step;
    std::int64_t end_step;
    std::shared_ptr<RunSummary> summary;

    std::int64_t count() const { return end_step - first_step; }
  };

  struct Ending {
    std::size_t whole_members = 0;
    /// For the member after those.
    std::exception_ptr error;
    bool was_refused = false;
  };

  Ending make_as_one(Store& store, std::span<Member> members) {
    const std::int64_t first = run_.options.steps = run_.options.first_step =
        members.front().first_step;
    for (const Member& member : members)
      run_.options.steps = std::min(max_steps + 1, run_.options.steps + member.count());
    Ending ending;
    RunSummary whole;
    std::optional<std::int64_t> steps_left = run_.options.steps - first;
    const auto settle = [&] {
      // A run can fail after its last step, and then its last member has failed.
      const std::size_t most = members.size() - (ending.error ? 1 : 0);
      while (ending.whole_members < most && steps_left >= members[ending.whole_members].count()) {
        const Member& member = members[ending.whole_members++];
        *steps_left -= member.count();
        *member.summary = whole;
        member.summary->steps = member.end_step;
        member.summary->seconds *=
            static_cast<double>(member.count()) / static_cast<double>(run_.options.steps - first);
      }
      if (!steps_left) return std::optional<std::int64_t>();
      const std::int64_t step = ending.error
                                    ? members[ending.whole_members].first_step + *steps_left
                                    : members.back().end_step;
      for (GridState* grid : run_.grids) grid->step = step;
      return std::optional(step);
    };
    try {
      store.call([&](Store& same) { whole = run_operator(same, run_); });
      settle();
    } catch (Error& error) {
      ending = {
          0, std::current_exception(),
          dynamic_cast<UsageError*>(&error) != nullptr && error.step().value_or(first) == first};
      steps_left = error.step() ? std::optional(*error.step() - first) : std::nullopt;
      error.set_step(settle());
    } catch (...) {
      ending.error = std::current_exception();
      const bool is_lost = std::ranges::any_of(
          run_.grids, [](const GridState* grid) { return grid->loss.has_value(); });
      steps_left = is_lost ? std::nullopt : std::optional(run_.grids.front()->step - first);
      settle();
    }
    return ending;
  }

  RunRequest run_;
  std::vector<Member> members_;
};

}  // namespace

Pending<RunSummary> queue_run(Engine& engine, RunRequest run) {
  // Which calls are in the queue together depends on timing, and ranks must all merge the same.
  if (engine.options().ranks->count() > 1 || run.grids.empty() || !is_plain(run)) {
    return engine.queue_for<RunSummary>(
        [run = std::move(run)](Store& store) { return run_operator(store, run); });
  }
  const auto summary = std::make_shared<RunSummary>();
  return engine.queue_in_series(std::make_shared<RunSeries>(std::move(run), summary))
      .giving([summary] { return *summary; });
}

}  // namespace chunkrun
