#include "operator/pass_kernel.hpp"

#include <chunkrun/core/device_words.hpp>
#include <utility>

#include "operator/margin_kernel.hpp"
#include "operator/pass_runner.hpp"
#include "rule/framing.hpp"

namespace chunkrun {
namespace {

// A launch may not look farther than the margin.
std::int64_t turns_in_launch(const Rule& rule, const PassRunner& runner, const Pass& pass) {
  const Shape margin = margin_of_step(rule);
  std::int64_t turns = runner.fused_turns(pass);
  for (const auto axis : {&Shape::rows, &Shape::cols}) {
    if (pass.reach.*axis > 0) turns = std::min(turns, margin.*axis / pass.reach.*axis);
  }
  return turns;
}

// One launch's way through the passes.
class StepWalk {
 public:
  /// `writes` is how many of the step's launches assign each field.
  StepWalk(const Rule& rule, const PassRunner& runner, const std::optional<MarginKernel>& margins,
           Pacer& pacer, cl_command_queue queue, const Launch& launch,
           std::vector<std::int64_t> writes)
      : rule_(rule),
        runner_(runner),
        margins_(margins),
        pacer_(pacer),
        queue_(queue),
        launch_(launch),
        writes_left_(std::move(writes)),
        latest_(launch.before.begin(), launch.before.end()),
        reach_left_(rule.footprint.reach),
        margin_(margin_of_step(rule)) {
    launch_.tally.reset();
    at(launch_.counters, Counter::step) = launch.first_step;
  }

  void run() {
    const std::int64_t meetings = std::ssize(rule_.meetings);
    const bool holds_meetings = meetings > 0 && !launch_.meeting;
    // Only within an epoch is this launch sure to follow the one that looked ahead.
    has_first_totals_ =
        holds_meetings && rule_.looks_ahead && launch_.first_step > launch_.table_first_step;
    if (has_first_totals_)
      runner_.tally_kernel(rule_.passes.front()).settle(queue_, words_of(meetings));
    if (holds_meetings)
      cl::clear_words(queue_, launch_.workspace, (meetings + 1) * rule_.words_in_meeting,
                      words_of(0).first_word);
    if (!walk(rule_.passes) || !rule_.looks_ahead || has_looked_ahead_) return;
    ++launch_.first_step;
    tally(rule_.passes.front(), meetings);
  }

 private:
  // Returns false if it has stopped at the launch's meeting.
  bool walk(const std::vector<Pass>& passes) {
    for (const Pass& pass : passes) {
      if (!pass.body.empty()) {
        for (std::int64_t turn = 0; turn < pass.turns; ++turn) {
          at(launch_.counters, Counter::turn, pass.depth) = turn;
          if (!walk(pass.body)) return false;
        }
        // A later repeat of one turn is no loop, and finds its turn here.
        at(launch_.counters, Counter::turn, pass.depth) = 0;
      } else if (!pass.part->stages.empty()) {
        const std::int64_t fused = turns_in_launch(rule_, runner_, pass);
        for (std::int64_t turn = 0; turn < pass.turns; turn += fused)
          assign(pass, turn, std::min(fused, pass.turns - turn));
      } else if (!meet(pass)) {
        return false;
      }
    }
    return true;
  }

  Box valid_cells() const {
    return launch_.target.grown(margin_).clipped(Box::of(launch_.window.shape()));
  }

  void renew_margin() {
    const Box valid = valid_cells();
    const Shape whole = margin_of_step(rule_);
    margin_ = {std::min(whole.rows, reach_left_.rows), std::min(whole.cols, reach_left_.cols)};
    for (std::size_t field = 0; field < latest_.size(); ++field) {
      if (latest_[field] != launch_.before[field])
        margins_.value().enqueue(queue_, latest_[field], launch_.pitch, valid, valid_cells());
    }
  }

  void use_up(Shape reach) {
    if (margin_.rows < reach.rows || margin_.cols < reach.cols) renew_margin();
    for (Shape* left : {&reach_left_, &margin_})
      *left = {left->rows - reach.rows, left->cols - reach.cols};
  }

  // It computes as many cells as the later passes will read.
  void assign(const Pass& pass, std::int64_t first_turn, std::int64_t turns) {
    use_up(pass.reach * turns);
    std::vector<cl_mem> results = latest_;
    for (std::size_t field = 0; field < pass.part->slots.size(); ++field) {
      if (!pass.part->footprint.fields[field].written) continue;
      // A field's versions alternate between two buffers, so as to end in `after`.
      const std::size_t index = pass.part->slots[field].index;
      results[index] = --writes_left_[index] % 2 == 0 ? launch_.after[index] : launch_.spare[index];
    }
    Launch own = launch_;
    own.target = valid_cells();
    own.steps = turns;
    if (pass.is_repeat) own.first_step = first_turn;
    own.before = latest_;
    own.after = results;
    has_looked_ahead_ = !pass.part->totals.empty();
    if (has_looked_ahead_) own.tally = words_of(std::ssize(rule_.meetings));
    runner_.enqueue(queue_, pass, own, pacer_);
    latest_ = std::move(results);
  }

  Tally words_of(std::int64_t meeting) const {
    return {launch_.workspace, std::ssize(*rule_.constants) + meeting * rule_.words_in_meeting};
  }

  void tally(const Pass& pass, std::int64_t meeting) {
    Launch own = launch_;
    own.target = launch_.owned;
    own.steps = 0;
    own.before = latest_;
    own.tally = words_of(meeting);
    runner_.enqueue(queue_, pass, own, pacer_);
  }

  bool meet(const Pass& pass) {
    const std::int64_t meeting = next_meeting_++;
    use_up(pass.reach);
    if (meeting == 0 && has_first_totals_) return true;
    if (launch_.meeting.value_or(meeting) == meeting) tally(pass, meeting);
    if (launch_.meeting == meeting) return false;
    runner_.tally_kernel(pass).settle(queue_, words_of(meeting));
    return true;
  }

  const Rule& rule_;
  const PassRunner& runner_;
  const std::optional<MarginKernel>& margins_;
  Pacer& pacer_;
  cl_command_queue queue_;
  Launch launch_;
  std::vector<std::int64_t> writes_left_;
  std::vector<cl_mem> latest_;
  Shape reach_left_;
  /// How far beyond the target the latest cells are valid. It is `reach_left_`, unless it is
  /// renewed.
  Shape margin_;
  std::int64_t next_meeting_ = 0;
  bool has_first_totals_ = false;
  bool has_looked_ahead_ = false;
};

class PassKernel final : public CompoundKernel {
 public:
  PassKernel(Context& context, std::shared_ptr<const Rule> rule, Shape grid)
      : rule_(std::move(rule)),
        runner_(context, *rule_, rule_->passes, grid, true),
        writes_(rule_->field_names.size()) {
    if (rule_->framing.renewed_margin != Shape{}) margins_.emplace(context, *rule_, grid);
    for_each_pass(rule_->passes, [&](const Pass& pass, std::int64_t times) {
      for (std::size_t field = 0; field < pass.part->slots.size(); ++field) {
        if (pass.part->footprint.fields[field].written)
          writes_[pass.part->slots[field].index] +=
              times * ceil_div(pass.turns, turns_in_launch(*rule_, runner_, pass));
      }
    });
  }

  KernelProfile profile() const override {
    return {.name = "passes", .updates_per_second = 1 / runner_.seconds(), .can_be_timed = false};
  }

  void enqueue_paced(cl_command_queue queue, const Launch& launch, Pacer& pacer) override {
    StepWalk(*rule_, runner_, margins_, pacer, queue, launch, writes_).run();
  }

 private:
  std::shared_ptr<const Rule> rule_;
  PassRunner runner_;
  std::optional<MarginKernel> margins_;
  std::vector<std::int64_t> writes_;
};

class StepsThenRecords final : public CompoundKernel {
 public:
  StepsThenRecords(Context& context, std::shared_ptr<const Rule> rule, Shape grid,
                   std::unique_ptr<WindowKernel> stepper)
      : rule_(std::move(rule)),
        stepper_(std::move(stepper)),
        runner_(context, *rule_, rule_->tally_passes, grid, false) {}

  KernelProfile profile() const override {
    KernelProfile profile = stepper_->profile();
    profile.keeps_to_target_rows = false;
    profile.column_grain = 0;
    return profile;
  }
  std::string identity() const override { return stepper_->identity(); }

  // The operator's reach allows for the neighbours that the records read.
  void enqueue_paced(cl_command_queue queue, const Launch& launch, Pacer& pacer) override {
    if (!launch.tally) return pacer.enqueue(*stepper_, queue, launch);
    Launch own = launch;
    own.target =
        launch.target.grown(reach_of(rule_->tally_passes)).clipped(Box::of(launch.window.shape()));
    pacer.enqueue(*stepper_, queue, own);
    std::vector<cl_mem> latest(launch.before.begin(), launch.before.end());
    for (std::size_t field = 0; field < latest.size(); ++field) {
      if (rule_->footprint.fields[field].written) latest[field] = launch.after[field];
    }
    own.target = launch.owned;
    own.first_step += std::exchange(own.steps, 0);
    own.before = latest;
    for (const Pass& pass : rule_->tally_passes) runner_.enqueue(queue, pass, own, pacer);
  }

 private:
  std::shared_ptr<const Rule> rule_;
  std::unique_ptr<WindowKernel> stepper_;
  PassRunner runner_;
};

}  // namespace

std::unique_ptr<WindowKernel> make_pass_kernel(Context& context,
                                               const std::shared_ptr<const Rule>& rule,
                                               Shape grid) {
  return std::make_unique<PassKernel>(context, rule, grid);
}

std::unique_ptr<WindowKernel> with_record_passes(Context& context,
                                                 const std::shared_ptr<const Rule>& rule,
                                                 Shape grid,
                                                 std::unique_ptr<WindowKernel> stepper) {
  if (rule->tally_passes.empty()) return stepper;
  return std::make_unique<StepsThenRecords>(context, rule, grid, std::move(stepper));
}

}  // namespace chunkrun
