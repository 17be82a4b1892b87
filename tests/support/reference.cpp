#include "support/reference.hpp"

#include <optional>
#include <unordered_map>

#include "language/evaluate.hpp"
#include "support/reference_folds.hpp"

namespace chunkrun::test {
namespace {

// Walks out from the edge one cell at a time, turning round at each end. Empty for a constant.
std::optional<std::int64_t> stand_in(std::int64_t at, std::int64_t size, EdgeMode mode,
                                     double& sign) {
  if (mode == EdgeMode::constant) return std::nullopt;
  std::int64_t cell = at < 0 ? 0 : size - 1;
  std::int64_t heading = at < 0 ? -1 : 1;
  for (std::int64_t left = std::abs(at - cell); left > 0; --left) {
    if (cell + heading >= 0 && cell + heading < size) {
      cell += heading;
    } else if (mode == EdgeMode::wrap) {
      cell = size - 1 - cell;
    } else if (mode != EdgeMode::nearest && mode != EdgeMode::fixed) {
      heading = -heading;
      if (mode == EdgeMode::mirror && size > 1) cell += heading;
      if (mode == EdgeMode::odd) sign = -sign;
    }
  }
  return cell;
}

double padded(const Array& array, std::int64_t row, std::int64_t col, const Boundary& boundary) {
  double sign = 1;
  if (col < 0 || col >= array.shape.cols) {
    const Edge& edge = col < 0 ? boundary.left : boundary.right;
    const auto inside = stand_in(col, array.shape.cols, edge.mode, sign);
    if (!inside) return edge.value;
    col = *inside;
  }
  if (row < 0 || row >= array.shape.rows) {
    const Edge& edge = row < 0 ? boundary.top : boundary.bottom;
    const auto inside = stand_in(row, array.shape.rows, edge.mode, sign);
    if (!inside) return sign * edge.value;
    row = *inside;
  }
  return sign * array.at(row, col);
}

bool passes_fixed_edge(std::int64_t row, std::int64_t col, Shape shape, const Boundary& boundary) {
  const auto is_fixed = [](const Edge& edge) { return edge.mode == EdgeMode::fixed; };
  return (row < 0 && is_fixed(boundary.top)) || (row >= shape.rows && is_fixed(boundary.bottom)) ||
         (col < 0 && is_fixed(boundary.left)) || (col >= shape.cols && is_fixed(boundary.right));
}

bool has_fixed_side(const Boundary& sides) {
  return std::ranges::count(std::array{sides.top, sides.bottom, sides.left, sides.right},
                            EdgeMode::fixed, &Edge::mode) > 0;
}

// What lasts from stage to stage.
template <class Real>
struct State {
  const Program& program;
  std::vector<double> params;
  std::vector<Array> arrays;
  std::vector<Boundary> boundaries;
  std::int64_t step = 0;
  std::array<std::int64_t, 8> counters{};
  std::map<NodeId, Real> totals;
};

// Evaluates expressions at any place, on the fields as they are while it lasts.
template <class Real>
class Moment {
 public:
  using Value = typename Evaluator<Real>::Value;

  explicit Moment(const State<Real>& state) : state_(state), tree_(state.program.tree) {}

  void evaluate(Evaluator<Real>& evaluator, std::int64_t row, std::int64_t col) {
    const auto read = [&](const Read& cell) {
      if (places_read != nullptr) places_read->emplace(row + cell.dy, col + cell.dx);
      return static_cast<Real>(padded(state_.arrays[cell.field], row + cell.dy, col + cell.dx,
                                      state_.boundaries[cell.field]));
    };
    const auto elsewhere = [&](NodeId id) { return look_elsewhere(id, row, col); };
    evaluator.evaluate(
        {row, col, state_.step, shape(), std::ref(read), std::ref(elsewhere), state_.counters});
  }

  std::vector<double> every_cell_of(NodeId id) {
    std::vector<double> cells;
    for (std::int64_t i = 0; i < shape().cells(); ++i)
      cells.push_back(value_at(id, i / shape().cols, i % shape().cols).real);
    return cells;
  }

  Shape shape() const { return state_.arrays.front().shape; }

  std::set<std::pair<std::int64_t, std::int64_t>>* places_read = nullptr;

 private:
  Value value_at(NodeId id, std::int64_t row, std::int64_t col) {
    const std::uint64_t key =
        id << 48 | static_cast<std::uint64_t>((row & 0xffffff) << 24 | (col & 0xffffff));
    if (const auto known = values_.find(key); known != values_.end()) return known->second;
    auto& evaluator =
        evaluators_.try_emplace(id, tree_, std::span(&id, 1), state_.params).first->second;
    evaluate(evaluator, row, col);
    return values_[key] = {evaluator.real(id), evaluator.integer(id)};
  }

  Value look_elsewhere(NodeId id, std::int64_t row, std::int64_t col) {
    const Node& node = tree_[id];
    if (node.op == Op::total) return {state_.totals.at(id)};
    if (node.op == Op::shift)
      return value_at(node.operands.front(), row + node.read.dy, col + node.read.dx);
    const auto [measures, is_new] = measures_.try_emplace(id);
    for (std::size_t i = 1; is_new && i < node.operands.size(); ++i)
      measures->second.push_back(value_of(tree_, node.operands[i], state_.params));
    return {fold_window<Real>(tree_, node, measures->second, [&](std::int64_t dy, std::int64_t dx) {
      return value_at(node.operands.front(), row + dy, col + dx).real;
    })};
  }

  const State<Real>& state_;
  const Tree& tree_;
  std::map<NodeId, Evaluator<Real>> evaluators_;
  std::map<NodeId, std::vector<double>> measures_;
  std::unordered_map<std::uint64_t, Value> values_;
};

template <class Real>
void take_total(State<Real>& state, NodeId id) {
  const Node& node = state.program.tree[id];
  state.totals[id] =
      total_of<Real>(TotalForm::of(node).kind, Moment(state).every_cell_of(node.operands.front()));
}

template <class Real>
void assign(State<Real>& state, const Stage& stage, bool is_init) {
  std::vector<NodeId> roots;
  roots.reserve(stage.size());
  for (const Assignment& assignment : stage) roots.push_back(assignment.value);
  Evaluator<Real> evaluator(state.program.tree, roots, state.params);
  std::set<std::pair<std::int64_t, std::int64_t>> offsets;
  Moment probe(state);
  probe.places_read = &offsets;
  if (!is_init && std::ranges::any_of(state.boundaries, has_fixed_side))
    probe.evaluate(evaluator, 0, 0);

  Moment moment(state);
  std::vector<Array> after = state.arrays;
  for (std::int64_t row = 0; row < moment.shape().rows && !stage.empty(); ++row) {
    for (std::int64_t col = 0; col < moment.shape().cols; ++col) {
      moment.evaluate(evaluator, row, col);
      for (const Assignment& assignment : stage) {
        const bool keeps_value = std::ranges::any_of(offsets, [&](const auto& offset) {
          return passes_fixed_edge(row + offset.first, col + offset.second, moment.shape(),
                                   state.boundaries[assignment.field]);
        });
        if (!keeps_value) after[assignment.field].at(row, col) = evaluator.real(assignment.value);
      }
    }
  }
  state.arrays = std::move(after);
}

// `next` is the first of the repeats that may start among these stages.
template <class Real>
void run_stages(State<Real>& state, std::size_t first, std::size_t end, std::size_t next,
                std::size_t depth) {
  const Program& program = state.program;
  for (std::size_t stage = first; stage < end;) {
    while (next < program.repeats.size() && program.repeats[next].first_stage < stage) ++next;
    if (next < program.repeats.size() && program.repeats[next].first_stage == stage) {
      const Program::Repeat& repeat = program.repeats[next];
      const auto turns =
          static_cast<std::int64_t>(value_of(program.tree, repeat.count, state.params));
      for (std::int64_t turn = 0; turn < turns; ++turn) {
        state.counters.at(static_cast<std::size_t>(Counter::turn) + depth) = turn;
        run_stages(state, stage, repeat.end_stage, next + 1, depth + 1);
      }
      stage = repeat.end_stage;
      continue;
    }
    for (NodeId id = 0; id < program.tree.size(); ++id) {
      if (program.tree[id].op == Op::total && TotalForm::of(program.tree[id]).stage == stage)
        take_total(state, id);
    }
    assign(state, program.stages[stage++], false);
  }
}

template <class Real>
void take_record(const State<Real>& state, const Record& wanted) {
  const Program& program = state.program;
  const Program::Record& record =
      *std::ranges::find(program.records, wanted.name, &Program::Record::name);
  std::vector<double> values = state.params;
  values.resize(limits::params);
  for (const auto& [kind, value] : record.totals)
    values.push_back(total_of<double>(kind, Moment(state).every_cell_of(value)));
  Evaluator<double> evaluator(program.tree, {&record.value, 1}, values);
  evaluator.evaluate({.step = state.step, .grid = state.arrays.front().shape});
  wanted.take(state.step, evaluator.real(record.value));
}

template <class Real>
void apply_taps(const Program& program, const StencilOptions& options, std::vector<Array>& arrays,
                std::int64_t step) {
  const auto index_of = [names = Program::names_of(program.fields)](const std::string& name) {
    return static_cast<std::size_t>(std::find(names.begin(), names.end(), name) - names.begin());
  };
  for (const Source& source : options.sources) {
    double& cell = arrays[index_of(source.field)].at(source.row, source.col);
    Real sum = static_cast<Real>(cell) + static_cast<Real>(source.series(step));
    if (const auto stored = program.fields[index_of(source.field)].stored)
      round_cells(&sum, 1, *stored);
    cell = sum;
  }
  for (const auto& [field, rows, cols, take] : options.receivers) {
    std::vector<Real> samples;
    for (std::int64_t i = 0; i < rows.count * cols.count; ++i) {
      samples.push_back(static_cast<Real>(arrays[index_of(field)].at(
          rows.first + i / cols.count * rows.stride, cols.first + i % cols.count * cols.stride)));
    }
    take(step, samples.data());
  }
}

template <class Real>
Arrays interpret_as(const Stencil& stencil, const Arrays& inputs, std::int64_t steps,
                    const StencilOptions& options, const AfterStep& after_step,
                    std::int64_t first_step) {
  const Program& program = Syntax::of(stencil);
  State<Real> fields{program, Syntax::param_values(stencil)};
  fields.counters = {static_cast<std::int64_t>(options.seed), options.slice};
  for (const Program::Field& field : program.fields) {
    fields.arrays.push_back(inputs.contains(field.name)
                                ? inputs.at(field.name)
                                : Array::filled(inputs.begin()->second.shape, 0));
    fields.boundaries.push_back(options.boundary.of(field.name, &program.boundaries));
  }
  for (const Assignment& init : program.inits) {
    if (inputs.contains(program.fields[init.field].name)) continue;
    for (const NodeId id : program.tree.needed_by({&init.value, 1})) {
      if (program.tree[id].op == Op::total) take_total(fields, id);
    }
    assign(fields, {init}, true);
  }
  const auto by_name = [&] {
    Arrays result;
    for (std::size_t i = 0; i < program.fields.size(); ++i)
      result.emplace(program.fields[i].name, fields.arrays[i]);
    return result;
  };
  for (fields.step = first_step; fields.step < steps;) {
    run_stages(fields, 0, program.stages.size(), 0, 0);
    apply_taps<Real>(program, options, fields.arrays, fields.step++);
    for (const Record& record : options.records) {
      if (fields.step % options.record_every == 0) take_record(fields, record);
    }
    if (after_step && after_step(fields.step, by_name())) break;
  }
  return by_name();
}

}  // namespace

Arrays interpret(const Stencil& stencil, const Arrays& inputs, std::int64_t steps,
                 const StencilOptions& options, const AfterStep& after_step,
                 std::int64_t first_step) {
  return (options.type == ElementType::float32
              ? interpret_as<float>
              : interpret_as<double>)(stencil, inputs, steps, options, after_step, first_step);
}

}  // namespace chunkrun::test
