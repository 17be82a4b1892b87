#include "rule.hpp"

#include <algorithm>
#include <chunkrun/core/error.hpp>
#include <set>

#include "totals.hpp"

namespace chunkrun {
namespace {

double cost_of(const Node& node) {
  if (node.operands.empty()) return 0;
  if (node.op >= Op::hypot || node.op == Op::remainder) return 30;
  if (node.op == Op::divide || node.op == Op::sqrt) return 8;
  return node.op == Op::min || node.op == Op::max ? 4 : 1;
}

}  // namespace

Rule::Rule(std::shared_ptr<const Program> parsed, const std::vector<Assignment>& assigned,
           const std::vector<double>& param_values, const StencilOptions& chosen, bool may_stop)
    : program(std::move(parsed)), options(chosen), all_params(param_values) {
  options.boundary.check();
  if (options.type != ElementType::float32 && options.type != ElementType::float64) {
    throw UsageError("a stencil computes in float32 or float64.");
  }
  std::vector<NodeId> roots;
  std::set<std::size_t> touched;
  for (const Assignment& assignment : assigned) {
    roots.push_back(assignment.value);
    touched.insert(assignment.field);
  }
  nodes = tree().needed_by(roots);
  for (const NodeId id : nodes) cost += cost_of(tree()[id]);
  if (may_stop && program->condition) lay_out_totals();
  std::vector<NodeId> all_nodes = nodes;
  all_nodes.insert(all_nodes.end(), total_nodes.begin(), total_nodes.end());
  for (const NodeId id : all_nodes) {
    const Node& node = tree()[id];
    if (node.op == Op::read) touched.insert(node.read.field);
    if (node.op == Op::param)
      params[node.value] = param_values[static_cast<std::size_t>(node.value)];
  }
  program_fields_.assign(touched.begin(), touched.end());
  for (const std::size_t field : program_fields_)
    field_names.push_back(program->fields[field].name);

  std::set<Read> cells;
  for (const NodeId id : nodes) {
    if (tree()[id].op != Op::read) continue;
    const Read& read = tree()[id].read;
    cells.insert({field_number(read.field), read.dy, read.dx});
    side_reach = {std::max(side_reach.top, -read.dy), std::max(side_reach.bottom, read.dy),
                  std::max(side_reach.left, -read.dx), std::max(side_reach.right, read.dx)};
  }
  footprint = {.type = options.type,
               .fields = std::vector<FieldAccess>(program_fields_.size()),
               // A reflection turns an offset round, so the reach is the same both ways.
               .reach = {std::max(side_reach.top, side_reach.bottom),
                         std::max(side_reach.left, side_reach.right)},
               .wraps_rows = options.boundary.top.mode == EdgeMode::wrap,
               .wraps_cols = options.boundary.left.mode == EdgeMode::wrap};
  for (const Assignment& assignment : assigned) {
    const std::size_t field = field_number(assignment.field);
    assignments.push_back({field, assignment.value});
    footprint.fields[field].written = true;
    // A cell that keeps its value has to read it.
    if (has_fixed_edge()) cells.insert({field, 0, 0});
  }
  for (const NodeId id : total_nodes) {
    if (tree()[id].op != Op::read) continue;
    tallied_fields.push_back(field_number(tree()[id].read.field));
    cells.insert({tallied_fields.back(), 0, 0});
  }
  footprint.depends_on_device = std::any_of(all_nodes.begin(), all_nodes.end(),
                                            [&](NodeId id) { return tree()[id].op >= Op::hypot; });
  reads.assign(cells.begin(), cells.end());
  for (const Read& read : reads) footprint.fields[read.field].read = true;
}

void Rule::lay_out_totals() {
  std::vector<NodeId> values;
  std::size_t word = 0;
  for (const auto& [kind, value] : program->condition->totals) {
    const std::size_t words = kind == TotalKind::sum || kind == TotalKind::mean
                                  ? chunkrun::totals::sum_words(options.type)
                                  : 1;
    totals.push_back({kind, value, word, word + words});
    word += words;
    values.push_back(value);
  }
  total_nodes = tree().needed_by(values);
}

std::size_t Rule::field_number(std::size_t program_field) const {
  return static_cast<std::size_t>(
      std::lower_bound(program_fields_.begin(), program_fields_.end(), program_field) -
      program_fields_.begin());
}

std::size_t Rule::read_index(const Read& read) const {
  return static_cast<std::size_t>(std::lower_bound(reads.begin(), reads.end(), read) -
                                  reads.begin());
}

std::size_t Rule::read_index(const Node& node) const {
  return read_index(Read{field_number(node.read.field), node.read.dy, node.read.dx});
}

SideReach Rule::fixed_depths() const {
  const auto depth = [](const Edge& edge, std::int64_t reach) {
    return edge.mode == EdgeMode::fixed ? reach : 0;
  };
  const Boundary& boundary = options.boundary;
  return {depth(boundary.top, side_reach.top), depth(boundary.bottom, side_reach.bottom),
          depth(boundary.left, side_reach.left), depth(boundary.right, side_reach.right)};
}

bool Rule::has_fixed_edge() const {
  const SideReach depths = fixed_depths();
  return depths.top + depths.bottom + depths.left + depths.right > 0;
}

}  // namespace chunkrun
