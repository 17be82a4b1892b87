#include "lowering/whole_footprint.hpp"

#include "lowering/pass_builder.hpp"

namespace chunkrun {
namespace {

// A rule's own stages or a part, with the offsets at which it is computed and how often in a step.
struct Work {
  Rule* part;
  Box offsets = own_cell;
  std::int64_t times = 1;
};

std::vector<Work> work_in(const std::vector<Pass>& passes) {
  std::vector<Work> all;
  for_each_pass(passes, [&](const Pass& pass, std::int64_t times) {
    for (const PlanePass& plane : pass.planes) {
      if (const auto* part = std::get_if<std::shared_ptr<Rule>>(&plane.work))
        all.push_back({part->get(), plane.offsets, times});
    }
    all.push_back({pass.part.get(), own_cell, times * pass.turns});
  });
  return all;
}

void add_accesses(Footprint& footprint, const Work& work) {
  const Rule& part = *work.part;
  for (std::size_t field = 0; field < part.slots.size(); ++field) {
    if (part.is_plane(field)) continue;
    const FieldAccess own = part.footprint.fields[field];
    FieldAccess& access = footprint.fields[part.slots[field].index];
    access.read = access.read || (own.read && !access.written);
    access.has_spare = access.has_spare || (own.written && (access.written || work.times > 1));
    access.written = access.written || own.written;
  }
  footprint.depends_on_device = footprint.depends_on_device || part.footprint.depends_on_device;
}

// Whether any field wraps along an axis where that matters, and whether another then does not. A
// plane's `position` wraps if any field could.
std::pair<bool, bool> wrapping_along(const std::vector<Work>& all, std::int64_t Shape::*axis,
                                     Edge Boundary::*low, Op position, bool may_wrap) {
  bool wraps = false;
  bool ends = false;
  for (const auto& [part, offsets, times] : all) {
    wraps = wraps || (may_wrap && reach_of(offsets).*axis != 0 && part->tree.has(position));
    for (const Rule::Stage& stage : part->stages) {
      for (const Read& read : stage.reads) {
        const Boundary& boundary = part->boundaries[read.field];
        const bool looks_along = reach_of(offsets.moved({read.dy, read.dx})).*axis != 0;
        if (part->is_plane(read.field) || (!looks_along && !has_fixed_edge(boundary))) continue;
        ((boundary.*low).mode == EdgeMode::wrap ? wraps : ends) = true;
      }
    }
  }
  return {wraps, wraps && ends};
}

}  // namespace

void settle_footprint(Rule& rule) {
  Footprint& footprint = rule.footprint;
  std::vector<Work> all = work_in(rule.passes);
  for (const Work& work : work_in(rule.tally_passes)) all.push_back(work);
  for (const Work& work : all) add_accesses(footprint, work);
  if (!rule.passes.empty()) footprint.reach = reach_of(rule.passes);
  for (const std::vector<Pass>* passes : {&rule.passes, &rule.tally_passes}) {
    for_each_pass(*passes, [&](const Pass& pass, std::int64_t /*times*/) {
      footprint.scratch_buffers = std::max(footprint.scratch_buffers, scratch_buffers_of(pass));
      if (pass.planes.empty()) return;
      // Planes need their extra rows and columns even if they have no margin.
      footprint.scratch_margin =
          larger(larger(footprint.scratch_margin, pass.plane_margin), {1, 0});
    });
  }

  all.push_back({&rule});
  const auto down = wrapping_along(all, &Shape::rows, &Boundary::top, Op::row, rule.may_wrap_rows);
  const auto across =
      wrapping_along(all, &Shape::cols, &Boundary::left, Op::col, rule.may_wrap_cols);
  bool counts_steps = false;
  for (const Work& work : all) {
    Rule& part = *work.part;
    std::tie(part.footprint.wraps_rows, part.has_row_seams) = down;
    std::tie(part.footprint.wraps_cols, part.has_col_seams) = across;
    counts_steps = counts_steps || part.tree.has(Op::step) || part.tree.has(Op::counter);
  }
  footprint.lets_tiles_sleep =
      !counts_steps && rule.meetings.empty() && footprint.scratch_margin == Shape{} &&
      rule.options.records.empty() &&
      std::ranges::all_of(
          rule.totals, [](const Rule::Total& total) { return total.kind >= TotalKind::changed; });
}

}  // namespace chunkrun
