#include "rule/rule.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

namespace chunkrun {
namespace {

void find_reads(const Rule& rule, Rule::Stage& stage) {
  std::vector<NodeId> roots;
  for (const Assignment& assignment : stage.assignments) roots.push_back(assignment.value);
  stage.nodes = rule.tree.needed_by(roots);
  std::set<Read> cells;
  SideReach& sides = stage.side_reach;
  for (const NodeId id : stage.nodes) {
    if (rule.tree[id].op != Op::read) continue;
    const Read& read = *cells.insert(rule.tree[id].read).first;
    if (rule.is_plane(read.field)) continue;
    sides = {std::max(sides.top, -read.dy),   std::max(sides.bottom, read.dy),
             std::max(sides.left, -read.dx),  std::max(sides.right, read.dx),
             std::max(sides.front, -read.dl), std::max(sides.back, read.dl)};
  }
  stage.reach = {std::max(sides.top, sides.bottom), std::max(sides.left, sides.right)};
  // A cell that keeps its value has to read it.
  for (const Assignment& assignment : stage.assignments) {
    if (!rule.fixed_depths(stage, assignment.field).is_zero())
      cells.insert({assignment.field, 0, 0});
  }
  stage.reads.assign(cells.begin(), cells.end());
}

}  // namespace

double cost_of(const Node& node) {
  if (node.operands.empty()) return 0;
  if (node.op >= Op::hypot || node.op == Op::remainder) return 30;
  if (sorts_operands(node)) {
    const auto count = static_cast<double>(node.operands.size());
    return count * std::min(64.0, 2 + std::pow(std::log2(count), 2) / 2);
  }
  if (node.op == Op::mix) return 16;
  if (node.op == Op::divide || node.op == Op::sqrt) return 8;
  return node.op == Op::min || node.op == Op::max || node.op == Op::store ? 4 : 1;
}

bool has_fixed_edge(const Boundary& boundary) {
  const std::array edges = boundary.edges();
  return std::any_of(edges.begin(), edges.end(),
                     [](const Edge& edge) { return edge.mode == EdgeMode::fixed; });
}

void Rule::analyse() {
  footprint = {.type = options.type,
               .fields = std::vector<FieldAccess>(field_names.size()),
               .packs_rows = is_volume(),
               .is_for_volumes = is_volume(),
               .depth = options.depth};
  for (Stage& stage : stages) {
    find_reads(*this, stage);
    for (const NodeId id : stage.nodes) cost += cost_of(tree[id]);
    footprint.reach = {footprint.reach.rows + stage.reach.rows,
                       footprint.reach.cols + stage.reach.cols};
    for (const Read& read : stage.reads) {
      if (!footprint.fields[read.field].written) footprint.fields[read.field].read = true;
    }
    for (const Assignment& assignment : stage.assignments) {
      FieldAccess& access = footprint.fields[assignment.field];
      access.has_spare = std::exchange(access.written, true);
    }
  }
  std::vector<NodeId> values;
  for (const Total& total : totals) values.push_back(total.value);
  total_nodes = tree.needed_by(values);
  for (const NodeId id : total_nodes) {
    if (tree[id].op != Op::read) continue;
    tallied_fields.push_back(tree[id].read.field);
    footprint.fields[tallied_fields.back()].read = true;
  }
  for (NodeId id = 0; id < tree.size(); ++id)
    footprint.depends_on_device = footprint.depends_on_device || tree[id].op >= Op::hypot;
}

std::size_t Rule::Stage::read_index(const Read& read) const {
  return static_cast<std::size_t>(std::lower_bound(reads.begin(), reads.end(), read) -
                                  reads.begin());
}

bool Rule::Stage::assigns(std::size_t field) const {
  return chunkrun::assigns(assignments, field);
}

std::size_t Rule::field_number(const std::string& name) const {
  return static_cast<std::size_t>(std::find(field_names.begin(), field_names.end(), name) -
                                  field_names.begin());
}

std::int64_t Rule::writes(std::size_t field, std::size_t stage_count) const {
  const auto first = std::span(stages).first(std::min(stage_count, stages.size()));
  return std::count_if(first.begin(), first.end(),
                       [&](const Stage& stage) { return stage.assigns(field); });
}

SideReach Rule::fixed_depths(const Stage& stage, std::size_t field) const {
  const auto depth = [](const Edge& edge, std::int64_t reach) {
    return edge.mode == EdgeMode::fixed ? reach : 0;
  };
  const Boundary& boundary = boundaries[field];
  const SideReach& sides = stage.side_reach;
  return {depth(boundary.top, sides.top),     depth(boundary.bottom, sides.bottom),
          depth(boundary.left, sides.left),   depth(boundary.right, sides.right),
          depth(boundary.front, sides.front), depth(boundary.back, sides.back)};
}

Shape Rule::longest_stage_reach() const {
  Shape longest;
  for (const Stage& stage : stages) longest = larger(longest, stage.reach);
  return longest;
}

std::int64_t Rule::line_reach() const {
  std::int64_t reach = 0;
  for (const Stage& stage : stages) reach += stage.line_reach();
  return reach;
}

bool Rule::assigns_planes(const Stage& stage) const {
  return std::ranges::any_of(stage.assignments,
                             [&](const Assignment& each) { return is_plane(each.field); });
}

std::int64_t Rule::fields_that_wrap_along_line() const {
  return std::ranges::count_if(
      boundaries, [](const Boundary& sides) { return sides.front.mode == EdgeMode::wrap; });
}

bool Rule::takes_extras() const {
  return tree.has(Op::counter) || tree.has(Op::table) || tree.has(Op::total) ||
         std::ranges::any_of(slots, &Slot::is_plane);
}

bool Rule::tallies_changes() const {
  return std::ranges::any_of(totals,
                             [](const Total& total) { return total.kind >= TotalKind::changed; });
}

}  // namespace chunkrun
