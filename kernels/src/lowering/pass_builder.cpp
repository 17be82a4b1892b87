#include "lowering/pass_builder.hpp"

#include <fmt/format.h>

#include <chunkrun/core/error.hpp>

namespace chunkrun {
namespace {

// A buffer that a pass reads at these offsets, or else writes.
struct Use {
  Slot slot;
  Box offsets;
  /// Where the pass has a plane's number.
  std::size_t* number;

  bool is_write() const { return offsets.empty(); }
};

std::vector<Use> uses_of(Rule& part) {
  std::vector<Use> uses;
  for (Slot& slot : part.slots) uses.push_back({slot, {}, &slot.index});
  const auto note = [&](const Read& read) {
    Box& offsets = uses[read.field].offsets;
    offsets = bounds_of(offsets, own_cell.moved({read.dy, read.dx}));
  };
  for (const Rule::Stage& stage : part.stages) std::ranges::for_each(stage.reads, note);
  for (const std::size_t field : part.tallied_fields) {
    if (!part.is_plane(field) || !part.footprint.fields[field].written) note({field});
  }
  return uses;
}

std::vector<Use> uses_of(PlanePass& pass) {
  if (const auto* part = std::get_if<std::shared_ptr<Rule>>(&pass.work)) return uses_of(**part);
  auto& fold = std::get<FoldPass>(pass.work);
  std::vector<Use> uses;
  for (FoldPass::Source& source : fold.sources) {
    for (std::size_t& plane : source.planes)
      uses.push_back({{true, plane}, source.offsets, &plane});
  }
  for (std::size_t& plane : fold.results) uses.push_back({{true, plane}, {}, &plane});
  return uses;
}

// Each plane takes the first buffer whose plane has had its last reader.
void share_buffers(const std::vector<std::vector<Use>>& uses_in_order) {
  std::map<std::size_t, std::size_t> last_user;
  for (std::size_t i = 0; i < uses_in_order.size(); ++i) {
    for (const Use& use : uses_in_order[i]) {
      if (use.slot.is_plane) last_user[use.slot.index] = i;
    }
  }
  std::vector<std::size_t> busy_until;
  std::map<std::size_t, std::size_t> buffer_of;
  for (std::size_t i = 0; i < uses_in_order.size(); ++i) {
    for (const Use& use : uses_in_order[i]) {
      if (!use.slot.is_plane) continue;
      if (use.is_write()) {
        auto free = std::ranges::find_if(busy_until, [&](std::size_t last) { return last < i; });
        if (free == busy_until.end()) free = busy_until.emplace(free);
        *free = last_user[use.slot.index];
        buffer_of[use.slot.index] = static_cast<std::size_t>(free - busy_until.begin());
      }
      *use.number = buffer_of.at(use.slot.index);
    }
  }
}

}  // namespace

std::vector<NodeId> StageDraft::roots() const {
  std::vector<NodeId> values;
  for (const Assignment& assignment : assignments) values.push_back(assignment.value);
  return values;
}

void add_stages(Rule& part, PartBuilder& builder, std::span<const StageDraft> stages,
                std::span<const Needs> needs, const std::map<NodeId, std::size_t>& planes) {
  for (std::size_t index = 0; index < stages.size(); ++index) {
    const StageDraft& stage = stages[index];
    if (stage.assignments.empty()) continue;
    const std::vector<NodeId> values = builder.add(needs[index], planes);
    Rule::Stage own{.side_reach = stage.written_reach};
    for (std::size_t i = 0; i < values.size(); ++i)
      own.assignments.push_back(
          {builder.field_for({false, stage.assignments[i].field}), values[i]});
    part.stages.push_back(std::move(own));
  }
}

void PassBuilder::make_plane(NodeId id) {
  if (planes_.contains(id)) return;
  if (++planes_begun_ > limits::planes) {
    throw UsageError(
        fmt::format("a stage of {} needs more than {} large windows and shared values.",
                    whole_.program->source.origin, limits::planes));
  }
  const Node& node = source_.tree[id];
  if (node.op == Op::window) {
    make_plane(node.operands.front());
    const std::size_t input = planes_.at(node.operands.front());
    planes_[id] =
        add_fold_passes(draft_, source_.tree, node, input, whole_.options.type, constants_);
    return;
  }
  const Needs needs(source_, {&id, 1}, whole_);
  for (const NodeId other : needs.planes) make_plane(other);
  const std::shared_ptr<Rule> part = PartBuilder::start(whole_);
  PartBuilder builder(*part, whole_, source_);
  const NodeId value = builder.add(needs, planes_).front();
  planes_[id] = draft_.plane_count++;
  part->stages.push_back({.assignments = {{builder.field_for({true, planes_[id]}), value}}});
  part->analyse();
  draft_.passes.push_back({part});
}

Pass PassBuilder::stage(const StageDraft& stage, const Needs& needs,
                        std::vector<Rule::Total> totals) {
  for (const NodeId id : needs.planes) make_plane(id);
  std::shared_ptr<Rule> part = PartBuilder::start(whole_);
  PartBuilder builder(*part, whole_, source_);
  add_stages(*part, builder, {&stage, 1}, {&needs, 1}, planes_);
  if (!totals.empty() && needs.planes.empty()) {
    for (Rule::Total& total : totals)
      total.value = builder.add(Needs(source_, {&total.value, 1}, whole_)).front();
    part->totals = std::move(totals);
    part->options.kernel = whole_.options.kernel;
  }
  return finish(std::move(part));
}

// The kernel that tallies reads no neighbours, so a value that does is first put in a plane.
Pass PassBuilder::tally(std::vector<Rule::Total> totals) {
  std::shared_ptr<Rule> part = PartBuilder::start(whole_);
  PartBuilder builder(*part, whole_, source_);
  for (Rule::Total& total : totals) {
    const Needs needs(source_, {&total.value, 1}, whole_);
    if (needs.are_of_one_cell(source_)) {
      total.value = builder.add(needs).front();
    } else {
      make_plane(total.value);
      total.value = part->tree.read({builder.field_for({true, planes_.at(total.value)})});
    }
  }
  part->totals = std::move(totals);
  return finish(std::move(part));
}

// One stage computes all of their values, which a CPU then tallies without storing them.
Pass PassBuilder::record(std::vector<Rule::Total> totals) {
  std::vector<NodeId> roots;
  roots.reserve(totals.size());
  for (const Rule::Total& total : totals) roots.push_back(total.value);
  const Needs needs(source_, roots, whole_);
  if (!needs.planes.empty()) return tally(std::move(totals));
  std::shared_ptr<Rule> part = PartBuilder::start(whole_);
  PartBuilder builder(*part, whole_, source_);
  const std::vector<NodeId> values = builder.add(needs);
  Rule::Stage& stage = part->stages.emplace_back();
  for (std::size_t i = 0; i < totals.size(); ++i) {
    const std::size_t field = builder.field_for({true, draft_.plane_count++});
    stage.assignments.push_back({field, values[i]});
    totals[i].value = part->tree.read({field});
  }
  part->totals = std::move(totals);
  return finish(std::move(part));
}

Pass PassBuilder::repeat(std::span<const StageDraft> stages, std::span<const Needs> needs,
                         std::int64_t turns, std::int64_t depth) {
  std::shared_ptr<Rule> part = PartBuilder::start(whole_);
  part->options.kernel = whole_.options.kernel;
  PartBuilder builder(*part, whole_, source_, depth);
  add_stages(*part, builder, stages, needs);
  Pass pass = finish(std::move(part));
  pass.turns = turns;
  pass.is_repeat = true;
  return pass;
}

// Works back from the last pass, to find where each plane is needed.
Pass PassBuilder::finish(std::shared_ptr<Rule> part) {
  part->analyse();
  Pass pass{.planes = std::move(draft_.passes), .part = std::move(part)};
  std::vector<std::vector<Use>> uses;
  for (PlanePass& plane : pass.planes) uses.push_back(uses_of(plane));
  uses.push_back(uses_of(*pass.part));

  std::vector<Box> needed(draft_.plane_count);
  pass.reach = pass.part->footprint.reach;
  for (std::size_t i = uses.size(); i-- > 0;) {
    Box cells = i == pass.planes.size() ? own_cell : Box{};
    for (const Use& use : uses[i]) {
      if (use.slot.is_plane && use.is_write()) cells = bounds_of(cells, needed[use.slot.index]);
    }
    if (i < pass.planes.size()) pass.planes[i].offsets = cells;
    pass.plane_margin = larger(pass.plane_margin, reach_of(cells));
    for (const Use& use : uses[i]) {
      if (use.is_write()) continue;
      const Box read = spread(cells, use.offsets);
      pass.reach = larger(pass.reach, reach_of(read));
      if (use.slot.is_plane) needed[use.slot.index] = bounds_of(needed[use.slot.index], read);
    }
  }
  share_buffers(uses);
  return pass;
}

std::int64_t scratch_buffers_of(const Pass& pass) {
  std::size_t count = 0;
  const auto note = [&](Slot slot) { count = std::max(count, slot.is_plane ? slot.index + 1 : 0); };
  std::ranges::for_each(pass.part->slots, note);
  for (PlanePass plane : pass.planes) {
    for (const Use& use : uses_of(plane)) note(use.slot);
  }
  return std::max(static_cast<std::int64_t>(count),
                  std::ranges::count_if(pass.part->footprint.fields, &FieldAccess::has_spare));
}

}  // namespace chunkrun
