#include "lowering/make_rule.hpp"

#include <fmt/format.h>

#include <chunkrun/core/error.hpp>
#include <chunkrun/core/grid_size.hpp>
#include <chunkrun/core/text.hpp>
#include <cmath>
#include <utility>

#include "language/evaluate.hpp"
#include "lowering/step_builder.hpp"

namespace chunkrun {
namespace {

// A rule's rows are a volume's planes, its columns are the volume's rows, and its front and back
// are the ends of a line.
Boundary as_rule_sees(Boundary given, const Program& program) {
  if (given.is_for_volumes && !program.is_volume) {
    throw UsageError(
        fmt::format("a boundary names z, front or back, but {} runs on 2D grids. A volume stencil "
                    "has three offsets, as in u[-1,0,0].",
                    program.source.origin));
  }
  given.is_for_volumes = program.is_volume;
  given.check();
  if (!program.is_volume) return {given.top, given.bottom, given.left, given.right};
  return {given.front, given.back, given.top, given.bottom, given.left, given.right};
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
    Boundary& boundary =
        boundaries.emplace_back(as_rule_sees(given.of(name, &program.boundaries), program));
    for (Edge* edge : {&boundary.top, &boundary.bottom, &boundary.left, &boundary.right,
                       &boundary.front, &boundary.back}) {
      if (edge->mode == EdgeMode::fixed && !may_fix) edge->mode = EdgeMode::nearest;
    }
  }
  return boundaries;
}

// Cell sizes and coordinates are facts of the grid, which no wall negates and no constant replaces.
void settle_wrapping(Rule& rule, std::vector<Boundary>& boundaries) {
  const auto is_fact = [&](std::size_t field) {
    const std::string& name = rule.program->fields[field].name;
    return rule.program->is_cell_size(name) || contains(coordinate_names, name);
  };
  Edge along;
  for (std::size_t field = 0; field < boundaries.size(); ++field) {
    if (is_fact(field)) continue;
    rule.may_wrap_rows = rule.may_wrap_rows || boundaries[field].top.mode == EdgeMode::wrap;
    rule.may_wrap_cols = rule.may_wrap_cols || boundaries[field].left.mode == EdgeMode::wrap;
    if (boundaries[field].front.mode == EdgeMode::wrap) along.mode = EdgeMode::wrap;
  }
  const Edge down{rule.may_wrap_rows ? EdgeMode::wrap : EdgeMode::nearest};
  const Edge across{rule.may_wrap_cols ? EdgeMode::wrap : EdgeMode::nearest};
  for (std::size_t field = 0; field < boundaries.size(); ++field) {
    if (is_fact(field)) boundaries[field] = {down, down, across, across, along, along};
  }
}

// Calls `visit` on the root of each of the step's expressions, always in the same order.
template <class Visit>
void for_each_root(StepDraft& step, Visit visit) {
  for (StageDraft& stage : step.stages) {
    for (Assignment& assignment : stage.assignments) visit(assignment.value);
  }
  for (Condition::Total& total : step.tested) visit(total.value);
  for (auto& record : step.recorded) {
    for (Condition::Total& total : record) visit(total.value);
  }
}

std::vector<NodeId> roots_of(StepDraft& step) {
  std::vector<NodeId> roots;
  for_each_root(step, [&](NodeId root) { roots.push_back(root); });
  return roots;
}

bool assigns_nothing(std::span<const StageDraft> stages) {
  return std::ranges::all_of(stages,
                             [](const StageDraft& stage) { return stage.assignments.empty(); });
}

// For each node, the bounds of the cells that it reads. `own_offsets` gives those of its operands.
template <class OwnOffsets>
std::vector<Box> bounds_of_reads(const Tree& tree, OwnOffsets own_offsets) {
  std::vector<Box> offsets(tree.size());
  for (NodeId id = 0; id < tree.size(); ++id) {
    const Node& node = tree[id];
    Box cells = node.op == Op::read ? own_cell : Box{};
    for (const NodeId operand : node.operands) cells = bounds_of(cells, offsets[operand]);
    if (cells.empty() || node.op == Op::total) continue;
    offsets[id] = spread(cells, own_offsets(node));
  }
  return offsets;
}

// How many cells a fixed edge keeps follows from the offsets as they are written, in any branch.
void add_written_reach(StepDraft& step, const Specialised& unpruned, const Rule& rule) {
  const Tree& tree = unpruned.tree;
  const auto block_of = [&](const Node& node) -> OffsetBlock {
    const Offset own{node.read.dy, node.read.dx, node.read.dl};
    if (node.op != Op::window) return {own, own};
    if (rule.is_volume()) return block_in_volume(tree, node, rule.options.type);
    const Box box = bounds_of(tree, node, rule.options.type);
    return {{box.top, box.left}, {box.bottom - 1, box.right - 1}};
  };
  const std::vector<Box> offsets = bounds_of_reads(tree, [&](const Node& node) {
    const auto [first, last] = block_of(node);
    return Box{first.dy, first.dx, last.dy + 1, last.dx + 1};
  });
  const std::vector<Box> in_line = bounds_of_reads(tree, [&](const Node& node) {
    const auto [first, last] = block_of(node);
    return Box{0, first.dl, 1, last.dl + 1};
  });
  auto root = unpruned.roots.begin();
  for (StageDraft& stage : step.stages) {
    Box all = own_cell;
    Box line = own_cell;
    for (std::size_t i = 0; i < stage.assignments.size(); ++i, ++root) {
      all = bounds_of(all, offsets[*root]);
      line = bounds_of(line, in_line[*root]);
    }
    stage.written_reach = {-all.top,      all.bottom - 1, -all.left,
                           all.right - 1, -line.left,     line.right - 1};
  }
}

// Leaves out the assignments that no wanted field, tap, record or stop test depends on.
void drop_unwanted(StepDraft& step, const Program& program, const StencilOptions& options) {
  std::set<std::string> unwanted = options.unwanted_fields;
  for (const Source& source : options.sources) unwanted.erase(source.field);
  for (const Receivers& receivers : options.receivers) unwanted.erase(receivers.field);
  StepDraft kept;
  for (std::size_t count = 0; std::exchange(count, unwanted.size()) != unwanted.size();) {
    kept = step;
    for (StageDraft& stage : kept.stages) {
      std::erase_if(stage.assignments, [&](const Assignment& assignment) {
        return unwanted.contains(program.fields[assignment.field].name);
      });
    }
    for (const NodeId id : program.tree.needed_by(roots_of(kept))) {
      const Node& node = program.tree[id];
      if (node.op == Op::read) unwanted.erase(program.fields[node.read.field].name);
    }
  }
  if (!unwanted.empty() && !assigns_nothing(kept.stages)) step = std::move(kept);
}

// `step` is in the program's nodes and fields.
void lower(Rule& rule, StepDraft step, std::vector<Boundary> boundaries) {
  settle_wrapping(rule, boundaries);
  const Program& program = *rule.program;
  const ElementType type = rule.options.type;
  if (std::ranges::any_of(boundaries, has_fixed_edge))
    add_written_reach(
        step, specialise(program.tree, roots_of(step), rule.program_params, type, false), rule);
  drop_unwanted(step, program, rule.options);
  std::erase_if(step.loops, [&](const StepDraft::Loop& loop) {
    return assigns_nothing(
        std::span(step.stages).subspan(loop.first_stage, loop.end_stage - loop.first_stage));
  });
  const Specialised special =
      specialise(program.tree, roots_of(step), rule.program_params, type, true);

  std::map<std::size_t, std::size_t> number_of;
  for (NodeId id = 0; id < special.tree.size(); ++id) {
    if (special.tree[id].op == Op::read) number_of.try_emplace(special.tree[id].read.field);
  }
  for (const StageDraft& stage : step.stages) {
    for (const Assignment& assignment : stage.assignments) number_of.try_emplace(assignment.field);
  }
  for (auto& [field, number] : number_of) {
    number = rule.field_names.size();
    rule.field_names.push_back(program.fields[field].name);
    rule.stored_types.push_back(program.fields[field].stored);
    rule.boundaries.push_back(boundaries[field]);
  }

  const Expanded expanded = expand(special, number_of, rule);
  auto root = expanded.roots.begin();
  for_each_root(step, [&](NodeId& value) { value = *root++; });
  for (StageDraft& stage : step.stages) {
    for (Assignment& assignment : stage.assignments) assignment.field = number_of[assignment.field];
  }
  build_step(rule, step, expanded);
  const Shape reach = rule.footprint.reach;
  if (const std::int64_t farthest = std::max({reach.rows, reach.cols, rule.line_reach()});
      farthest > limits::step_reach) {
    throw UsageError(fmt::format(
        "a step of {} looks {} cells away, with all its stages and turns. The most is {}.",
        program.source.origin, farthest, limits::step_reach));
  }
}

// A repeat of one turn is just its stages, and one of none is left out.
void add_loops(StepDraft& step, const Program& program, const std::vector<double>& params) {
  std::vector<StepDraft::Loop> open;
  for (const Program::Repeat& repeat : program.repeats) {
    while (!open.empty() && open.back().end_stage <= repeat.first_stage) open.pop_back();
    const double count = value_of(program.tree, repeat.count, params);
    double in_all = count;
    for (const StepDraft::Loop& outer : open) in_all *= static_cast<double>(outer.turns);
    if (!(count >= 0 && std::max(count, in_all) <= limits::turns) || count != std::floor(count)) {
      program.source.fail(
          repeat.mention,
          fmt::format("this count is {}, but must be a whole number from 0 to {}, and so must its "
                      "product with those of the repeats that it is inside.",
                      count, limits::turns));
    }
    open.push_back(
        {repeat.first_stage, repeat.end_stage, static_cast<std::int64_t>(count), std::ssize(open)});
    for (std::size_t i = repeat.first_stage; count == 0 && i < repeat.end_stage; ++i)
      step.stages[i].assignments.clear();
    if (count > 1) step.loops.push_back(open.back());
  }
}

// Whatever the counts, a step assigns the fields that its text does.
void keep_skipped_fields(StepDraft& step, std::shared_ptr<const Program>& program) {
  std::vector<std::size_t> skipped;
  for (const Stage& stage : program->stages) {
    for (const Assignment& assignment : stage) {
      const auto has_it = [&](const StageDraft& each) {
        return assigns(each.assignments, assignment.field);
      };
      if (std::ranges::count(skipped, assignment.field) == 0 &&
          std::ranges::none_of(step.stages, has_it))
        skipped.push_back(assignment.field);
    }
  }
  if (skipped.empty()) return;
  const auto changed = std::make_shared<Program>(*program);
  Stage& last = step.stages.emplace_back().assignments;
  for (const std::size_t field : skipped) last.push_back({field, changed->tree.read({field})});
  program = changed;
}

void add_records(StepDraft& step, const Program& program, const StencilOptions& options) {
  require_interval(options.record_every, "records");
  for (const Record& wanted : options.records) {
    program.require_among(Program::names_of(program.records), "record", wanted.name);
    step.recorded.push_back(
        std::ranges::find(program.records, wanted.name, &Program::Record::name)->totals);
  }
}

Rule empty_rule(std::shared_ptr<const Program> program, std::vector<double> param_values,
                StencilOptions options) {
  if (options.type != ElementType::float32 && options.type != ElementType::float64)
    throw UsageError("a stencil computes in float32 or float64.");
  if (options.depth < 1 || options.depth > max_depth)
    throw UsageError(fmt::format("a volume must have 1 to 2^28 columns, not {}.", options.depth));
  if (program->is_volume ? options.slice_rows != 0 : options.depth != 1) {
    throw UsageError(fmt::format("{} cannot run on {}.", program->source.origin,
                                 program->is_volume
                                     ? "a stack of slices, since it is a volume stencil"
                                     : "a volume, since it is a 2D stencil"));
  }
  return {std::move(program), std::move(param_values), std::move(options)};
}

}  // namespace

Rule rule_of_step(std::shared_ptr<const Program> program, std::vector<double> param_values,
                  StencilOptions options, std::int64_t check_every) {
  StepDraft step;
  for (const Stage& stage : program->stages) step.stages.push_back({stage});
  add_loops(step, *program, param_values);
  keep_skipped_fields(step, program);
  if (program->condition) step.tested = program->condition->totals;
  add_records(step, *program, options);
  Rule rule = empty_rule(std::move(program), std::move(param_values), std::move(options));
  rule.check_every = check_every;
  lower(rule, std::move(step), boundaries_of(*rule.program, rule.options.boundary, true));
  return rule;
}

Rule rule_of_init(std::shared_ptr<const Program> program, const Assignment& init,
                  std::vector<double> param_values, StencilOptions options) {
  Rule rule = empty_rule(std::move(program), std::move(param_values), std::move(options));
  // A start has no earlier value for a fixed edge to keep.
  lower(rule, {.stages = {{{init}}}}, boundaries_of(*rule.program, rule.options.boundary, false));
  return rule;
}

}  // namespace chunkrun
