// A scheme such as `u = f(u, previous); previous = u` only moves u's cells into `previous`. Two
// steps need no such copy: the first puts its u where `previous` is to end, and the second reads it
// there and takes the old u for `previous`.
#include "launch/kernel_base.hpp"

namespace chunkrun {
namespace {

struct Leap {
  std::size_t newer;
  std::size_t older;
};

// Whether each of the field's cells becomes just what is assigned, and is read by no other cell.
bool is_plain_history(const Rule& rule, std::size_t field) {
  const Rule::Stage& stage = rule.stages.front();
  const auto is_read_nearby = [&](const Read& read) {
    return read.field == field && read.is_moved();
  };
  return rule.fixed_depths(stage, field).is_zero() &&
         std::ranges::count(rule.tapped_fields, field) == 0 &&
         std::ranges::none_of(stage.reads, is_read_nearby);
}

// Empty unless every assigned field is in exactly one.
std::vector<Leap> leaps_of(const Rule& rule) {
  if (rule.stages.size() > 1 || !rule.slots.empty()) return {};
  std::vector<Leap> leaps;
  std::vector<int> uses(rule.footprint.fields.size());
  for (const auto& [field, value] : rule.stages.front().assignments) {
    const Node& node = rule.tree[value];
    if (node.op != Op::read || node.read.is_moved() || !is_plain_history(rule, field)) continue;
    leaps.push_back({node.read.field, field});
    ++uses[node.read.field];
    ++uses[field];
  }
  for (std::size_t field = 0; field < uses.size(); ++field) {
    if (uses[field] != (rule.footprint.fields[field].written ? 1 : 0)) return {};
  }
  return leaps;
}

class LeapfrogKernel final : public WindowKernel {
 public:
  LeapfrogKernel(const Rule& rule, std::vector<Leap> leaps, std::unique_ptr<WindowKernel> step)
      : step_(std::move(step)),
        leaps_(std::move(leaps)),
        reach_(rule.footprint.reach),
        tallied_steps_(rule.tallies_changes() ? 1 : 2) {}

  KernelProfile profile() const override {
    KernelProfile profile = step_->profile();
    profile.fused_steps = 2;
    profile.tallied_steps = tallied_steps_;
    return profile;
  }

  std::string identity() const override { return step_->identity() + "leapfrog"; }

  // The first step writes the older fields one reach beyond the target. Windows can still be
  // skewed: a seam retreats by two reaches, and only the outer one's older cells are read again.
  void enqueue(cl_command_queue queue, const Launch& launch) override {
    if (launch.steps == 1) return step_->enqueue(queue, launch);
    std::vector<cl_mem> halfway(launch.before.begin(), launch.before.end());
    std::vector<cl_mem> first_results(halfway.size());
    std::vector<cl_mem> second_results(halfway.size());
    for (const auto [newer, older] : leaps_) {
      halfway[newer] = first_results[newer] = launch.after[older];
      halfway[older] = launch.before[newer];
      second_results[newer] = launch.after[newer];
    }
    Launch one = launch;
    one.steps = 1;
    one.target = launch.target.grown(reach_).clipped(Box::of(launch.window.shape()));
    one.after = first_results;
    step_->enqueue(queue, one);
    ++one.first_step;
    one.target = launch.target;
    one.before = halfway;
    one.after = second_results;
    step_->enqueue(queue, one);
  }

 private:
  std::unique_ptr<WindowKernel> step_;
  std::vector<Leap> leaps_;
  Shape reach_;
  std::int64_t tallied_steps_;
};

}  // namespace

std::unique_ptr<WindowKernel> with_leapfrog(const Rule& rule, std::unique_ptr<WindowKernel> step) {
  std::vector<Leap> leaps = leaps_of(rule);
  if (leaps.empty() || rule.within_fusing_limit(2) < 2) return step;
  return std::make_unique<LeapfrogKernel>(rule, std::move(leaps), std::move(step));
}

}  // namespace chunkrun
