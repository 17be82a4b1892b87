#include "rule/rule.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <cmath>
#include <set>

#include "reductions/totals.hpp"
#include "rule/specialise.hpp"

namespace chunkrun {
namespace {

double cost_of(const Node& node) {
  if (node.operands.empty()) return 0;
  if (node.op >= Op::hypot || node.op == Op::remainder) return 30;
  if (node.op == Op::median || node.op == Op::nan_median) {
    const auto count = static_cast<double>(node.operands.size());
    return count * std::min(64.0, 2 + std::pow(std::log2(count), 2) / 2);
  }
  if (node.op == Op::divide || node.op == Op::sqrt) return 8;
  return node.op == Op::min || node.op == Op::max || node.op == Op::store ? 4 : 1;
}

bool has_fixed_edge(const Boundary& boundary) {
  const std::array edges{boundary.top, boundary.bottom, boundary.left, boundary.right};
  return std::any_of(edges.begin(), edges.end(),
                     [](const Edge& edge) { return edge.mode == EdgeMode::fixed; });
}

std::vector<Boundary> boundaries_of(const Program& program, const Boundaries& given, bool may_fix) {
  const std::vector<std::string> names = Program::names_of(program.fields);
  for (const auto& entry : given.by_field) {
    if (contains(names, entry.first)) continue;
    throw UsageError(fmt::format("unknown field {} among the boundaries. The fields are {}.{}",
                                 quote(entry.first), quote_all(names),
                                 suggestion(entry.first, names)));
  }
  std::vector<Boundary> boundaries;
  for (const std::string& name : names) {
    Boundary& boundary = boundaries.emplace_back(given.of(name, &program.boundaries));
    boundary.check();
    for (Edge* edge : {&boundary.top, &boundary.bottom, &boundary.left, &boundary.right}) {
      if (edge->mode == EdgeMode::fixed && !may_fix) edge->mode = EdgeMode::nearest;
    }
  }
  return boundaries;
}

// Gives the rule its own tree, stages and fields.
void adopt(Rule& rule, const std::vector<Stage>& stages,
           const std::vector<Condition::Total>& totals, const std::vector<Boundary>& boundaries) {
  const Program& program = *rule.program;
  std::vector<NodeId> roots;
  std::set<std::size_t> touched;
  for (const Stage& stage : stages) {
    for (const auto& [field, value] : stage) {
      roots.push_back(value);
      touched.insert(field);
    }
  }
  for (const Condition::Total& total : totals) roots.push_back(total.value);
  // How many cells a fixed edge keeps follows from the offsets as they are written.
  const bool prunes = std::none_of(boundaries.begin(), boundaries.end(), has_fixed_edge);
  Specialised special =
      specialise(program.tree, roots, rule.program_params, rule.options.type, prunes);
  for (NodeId id = 0; id < special.tree.size(); ++id) {
    if (special.tree[id].op == Op::read) touched.insert(special.tree[id].read.field);
  }
  std::map<std::size_t, std::size_t> number_of;
  for (const std::size_t field : touched) {
    number_of[field] = rule.field_names.size();
    rule.field_names.push_back(program.fields[field].name);
    rule.stored_types.push_back(program.fields[field].stored);
    rule.boundaries.push_back(boundaries[field]);
  }
  for (NodeId id = 0; id < special.tree.size(); ++id) {
    Node node = special.tree[id];
    if (node.op == Op::read) node.read.field = number_of[node.read.field];
    rule.tree.intern(node);
  }
  rule.params = std::move(special.params);
  auto root = special.roots.begin();
  for (const Stage& stage : stages) {
    Rule::Stage& own = rule.stages.emplace_back();
    for (const Assignment& assignment : stage)
      own.assignments.push_back({number_of[assignment.field], *root++});
  }
  for (const Condition::Total& total : totals) {
    const std::size_t first = rule.totals.empty() ? 0 : rule.totals.back().end_word;
    const bool is_sum = total.kind == TotalKind::sum || total.kind == TotalKind::mean;
    rule.totals.push_back(
        {total.kind, *root++, first, first + (is_sum ? totals::sum_words(rule.options.type) : 1)});
  }
}

// Taps act on what the last stage gives, so it passes on the fields that it would leave alone.
void add_tapped_field(Rule& rule, const std::string& name) {
  std::vector<std::string> assigned;
  for (std::size_t field = 0; field < rule.field_names.size(); ++field) {
    if (rule.writes(field) > 0) assigned.push_back(rule.field_names[field]);
  }
  if (!contains(assigned, name)) {
    throw UsageError(
        fmt::format("sources and receivers need a field that the stencil assigns, and {} is not "
                    "one. It assigns {}.{}",
                    quote(name), quote_all(assigned), suggestion(name, assigned)));
  }
  const std::size_t field = rule.field_number(name);
  if (std::count(rule.tapped_fields.begin(), rule.tapped_fields.end(), field) == 0)
    rule.tapped_fields.push_back(field);
  if (!rule.stages.back().assigns(field))
    rule.stages.back().assignments.push_back({field, rule.tree.read({field, 0, 0})});
}

void find_reads(const Rule& rule, Rule::Stage& stage) {
  std::vector<NodeId> roots;
  for (const Assignment& assignment : stage.assignments) roots.push_back(assignment.value);
  stage.nodes = rule.tree.needed_by(roots);
  std::set<Read> cells;
  SideReach& sides = stage.side_reach;
  for (const NodeId id : stage.nodes) {
    if (rule.tree[id].op != Op::read) continue;
    const Read& read = *cells.insert(rule.tree[id].read).first;
    sides = {std::max(sides.top, -read.dy), std::max(sides.bottom, read.dy),
             std::max(sides.left, -read.dx), std::max(sides.right, read.dx)};
  }
  stage.reach = {std::max(sides.top, sides.bottom), std::max(sides.left, sides.right)};
  // A cell that keeps its value has to read it.
  for (const Assignment& assignment : stage.assignments) {
    if (!rule.fixed_depths(stage, assignment.field).is_zero())
      cells.insert({assignment.field, 0, 0});
  }
  stage.reads.assign(cells.begin(), cells.end());
}

// Whether any field wraps along an axis where that matters, and whether another then does not.
std::pair<bool, bool> wrapping_along(const Rule& rule, std::int64_t Read::*offset,
                                     Edge Boundary::*low) {
  bool wraps = false;
  bool ends = false;
  for (const Rule::Stage& stage : rule.stages) {
    for (const Read& read : stage.reads) {
      const Boundary& boundary = rule.boundaries[read.field];
      if (read.*offset == 0 && !has_fixed_edge(boundary)) continue;
      ((boundary.*low).mode == EdgeMode::wrap ? wraps : ends) = true;
    }
  }
  return {wraps, wraps && ends};
}

void analyse(Rule& rule) {
  Footprint& footprint = rule.footprint;
  footprint = {.type = rule.options.type,
               .fields = std::vector<FieldAccess>(rule.field_names.size())};
  for (Rule::Stage& stage : rule.stages) {
    find_reads(rule, stage);
    for (const NodeId id : stage.nodes) rule.cost += cost_of(rule.tree[id]);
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
  for (const Rule::Total& total : rule.totals) values.push_back(total.value);
  rule.total_nodes = rule.tree.needed_by(values);
  for (const NodeId id : rule.total_nodes) {
    if (rule.tree[id].op != Op::read) continue;
    rule.tallied_fields.push_back(rule.tree[id].read.field);
    footprint.fields[rule.tallied_fields.back()].read = true;
  }
  std::tie(footprint.wraps_rows, rule.has_row_seams) =
      wrapping_along(rule, &Read::dy, &Boundary::top);
  std::tie(footprint.wraps_cols, rule.has_col_seams) =
      wrapping_along(rule, &Read::dx, &Boundary::left);
  for (NodeId id = 0; id < rule.tree.size(); ++id)
    footprint.depends_on_device = footprint.depends_on_device || rule.tree[id].op >= Op::hypot;
  const auto is_of_changes = [](const Rule::Total& total) {
    return total.kind >= TotalKind::changed;
  };
  footprint.lets_tiles_sleep =
      !rule.uses(Op::step) && std::all_of(rule.totals.begin(), rule.totals.end(), is_of_changes);
}

Rule empty_rule(std::shared_ptr<const Program> program, std::vector<double> param_values,
                StencilOptions options) {
  if (options.type != ElementType::float32 && options.type != ElementType::float64)
    throw UsageError("a stencil computes in float32 or float64.");
  return {std::move(program), std::move(param_values), std::move(options)};
}

}  // namespace

Rule Rule::of_step(std::shared_ptr<const Program> program, std::vector<double> param_values,
                   StencilOptions options, std::int64_t check_every) {
  Rule rule = empty_rule(std::move(program), std::move(param_values), std::move(options));
  rule.check_every = check_every;
  adopt(rule, rule.program->stages, rule.program->condition.value_or(Condition{}).totals,
        boundaries_of(*rule.program, rule.options.boundary, true));
  for (const Source& source : rule.options.sources) add_tapped_field(rule, source.field);
  for (const Receivers& receivers : rule.options.receivers) add_tapped_field(rule, receivers.field);
  analyse(rule);
  return rule;
}

Rule Rule::of_init(std::shared_ptr<const Program> program, const Assignment& init,
                   std::vector<double> param_values, StencilOptions options) {
  Rule rule = empty_rule(std::move(program), std::move(param_values), std::move(options));
  // A start has no earlier value for a fixed edge to keep.
  adopt(rule, {{init}}, {}, boundaries_of(*rule.program, rule.options.boundary, false));
  analyse(rule);
  return rule;
}

std::size_t Rule::Stage::read_index(const Read& read) const {
  return static_cast<std::size_t>(std::lower_bound(reads.begin(), reads.end(), read) -
                                  reads.begin());
}

bool Rule::Stage::assigns(std::size_t field) const {
  return std::any_of(assignments.begin(), assignments.end(),
                     [&](const Assignment& assignment) { return assignment.field == field; });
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
  return {depth(boundary.top, sides.top), depth(boundary.bottom, sides.bottom),
          depth(boundary.left, sides.left), depth(boundary.right, sides.right)};
}

Shape Rule::longest_stage_reach() const {
  Shape longest;
  for (const Stage& stage : stages)
    longest = {std::max(longest.rows, stage.reach.rows), std::max(longest.cols, stage.reach.cols)};
  return longest;
}

bool Rule::uses(Op op) const {
  for (NodeId id = 0; id < tree.size(); ++id) {
    if (tree[id].op == op) return true;
  }
  return false;
}

}  // namespace chunkrun
