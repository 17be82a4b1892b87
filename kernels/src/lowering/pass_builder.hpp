#pragma once

#include "lowering/fold_passes.hpp"
#include "lowering/part_builder.hpp"

namespace chunkrun {

/// Assignments of expanded expressions.
struct StageDraft {
  Stage assignments;
  /// If any edge is fixed, how far the stage looks as it is written.
  SideReach written_reach;

  std::vector<NodeId> roots() const;
};

/// `builder` is for `part`, and `needs` are the stages'. Those that assign nothing are left out.
void add_stages(Rule& part, PartBuilder& builder, std::span<const StageDraft> stages,
                std::span<const Needs> needs, const std::map<NodeId, std::size_t>& planes = {});

/// Makes one Pass, with the planes that it needs. Each of the four calls is its last.
class PassBuilder {
 public:
  /// The terms of its folds are added to `constants`.
  PassBuilder(const Rule& whole, const Expanded& source, std::vector<std::uint64_t>& constants)
      : whole_(whole), source_(source), constants_(constants) {}

  /// If it needs no planes, it also tallies those `totals` on its results. They are of one cell.
  Pass stage(const StageDraft& stage, const Needs& needs, std::vector<Rule::Total> totals = {});
  /// The totals' values are expanded expressions.
  Pass tally(std::vector<Rule::Total> totals);
  /// As tally(), for totals that read neighbours and that no later pass waits for.
  Pass record(std::vector<Rule::Total> totals);
  /// For stages that need no planes and no totals, in a `repeat` inside `depth` others.
  Pass repeat(std::span<const StageDraft> stages, std::span<const Needs> needs, std::int64_t turns,
              std::int64_t depth);

 private:
  void make_plane(NodeId id);
  Pass finish(std::shared_ptr<Rule> part);

  const Rule& whole_;
  const Expanded& source_;
  std::vector<std::uint64_t>& constants_;
  PlaneDraft draft_;
  std::map<NodeId, std::size_t> planes_;
  std::size_t planes_begun_ = 0;
};

/// How many scratch buffers it takes.
std::int64_t scratch_buffers_of(const Pass& pass);

}  // namespace chunkrun
