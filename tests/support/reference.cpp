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

// An index along each axis. A 2D grid's last is 0.
using Place = std::array<std::int64_t, 3>;

Place sides_of(const Array& array) {
  return {array.shape.rows, array.shape.cols, array.depth.value_or(1)};
}

Place place_of(std::size_t index, const Array& array) {
  const auto [rows, cols, depth] = sides_of(array);
  const auto at = static_cast<std::int64_t>(index);
  return {at / depth / cols, at / depth % cols, at % depth};
}

Place moved(const Place& place, const Place& by) {
  return {place[0] + by[0], place[1] + by[1], place[2] + by[2]};
}

// The edge that the place is past along that axis, or null.
const Edge* edge_passed(const Array& array, const Place& place, std::size_t axis,
                        const Boundary& sides) {
  if (place[axis] >= 0 && place[axis] < sides_of(array)[axis]) return nullptr;
  const std::array edges{&sides.front,  &sides.back, &sides.top,
                         &sides.bottom, &sides.left, &sides.right};
  return edges.at(2 * (array.depth ? axis : axis + 1) + (place[axis] < 0 ? 0 : 1));
}

double padded(const Array& array, Place place, const Boundary& boundary) {
  double sign = 1;
  for (const std::size_t axis : {2U, 1U, 0U}) {
    const Edge* edge = edge_passed(array, place, axis, boundary);
    if (edge == nullptr) continue;
    const auto inside = stand_in(place[axis], sides_of(array)[axis], edge->mode, sign);
    if (!inside) return sign * edge->value;
    place[axis] = *inside;
  }
  return sign * array.at(place[0], place[1], place[2]);
}

bool passes_fixed_edge(const Array& array, const Place& place, const Boundary& boundary) {
  return std::ranges::any_of(std::array{0U, 1U, 2U}, [&](std::size_t axis) {
    const Edge* edge = edge_passed(array, place, axis, boundary);
    return edge != nullptr && edge->mode == EdgeMode::fixed;
  });
}

bool has_fixed_side(const Boundary& sides) {
  return std::ranges::count(sides.edges(), EdgeMode::fixed, &Edge::mode) > 0;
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

  void evaluate(Evaluator<Real>& evaluator, const Place& place) {
    const auto read = [&](const Read& cell) {
      const Place other = moved(place, {cell.dy, cell.dx, cell.dl});
      if (places_read != nullptr) places_read->insert(other);
      return static_cast<Real>(
          padded(state_.arrays[cell.field], other, state_.boundaries[cell.field]));
    };
    const auto elsewhere = [&](NodeId id) { return look_elsewhere(id, place); };
    evaluator.evaluate({place[0], place[1], state_.step, grid().shape, std::ref(read),
                        std::ref(elsewhere), state_.counters, place[2], sides_of(grid())[2]});
  }

  std::vector<double> every_cell_of(NodeId id) {
    std::vector<double> cells;
    for (std::size_t i = 0; i < grid().cells.size(); ++i)
      cells.push_back(value_at(id, place_of(i, grid())).real);
    return cells;
  }

  const Array& grid() const { return state_.arrays.front(); }

  std::set<Place>* places_read = nullptr;

 private:
  Value value_at(NodeId id, const Place& place) {
    const auto [row, col, along] = place;
    const std::uint64_t key =
        id << 48 | static_cast<std::uint64_t>(
                       grid().depth ? (row & 0xffff) << 32 | (col & 0xffff) << 16 | (along & 0xffff)
                                    : (row & 0xffffff) << 24 | (col & 0xffffff));
    if (const auto known = values_.find(key); known != values_.end()) return known->second;
    auto& evaluator =
        evaluators_.try_emplace(id, tree_, std::span(&id, 1), state_.params).first->second;
    evaluate(evaluator, place);
    return values_[key] = {evaluator.real(id), evaluator.integer(id)};
  }

  // Its cells in C order are folded as a range of one row would be.
  Real fold_in_volume(Node window, const std::vector<double>& measures, const Place& place) {
    WindowForm form = WindowForm::of(window);
    if (form.fold == Fold::weighted) {
      return weigh_in_volume<Real>(
          tree_, window, measures, [&](std::int64_t a, std::int64_t b, std::int64_t c) {
            return value_at(window.operands.front(), moved(place, {a, b, c})).real;
          });
    }
    const auto end_of = [&](std::size_t axis, bool is_last) {
      return static_cast<std::int64_t>(form.shape == WindowShape::range
                                           ? measures[2 * axis + (is_last ? 1 : 0)]
                                       : is_last ? measures[axis]
                                                 : -measures[axis]);
    };
    std::vector<Real> cells;
    for (std::int64_t a = end_of(0, false); a <= end_of(0, true); ++a) {
      for (std::int64_t b = end_of(1, false); b <= end_of(1, true); ++b) {
        for (std::int64_t c = end_of(2, false); c <= end_of(2, true); ++c)
          cells.push_back(value_at(window.operands.front(), moved(place, {a, b, c})).real);
      }
    }
    form.shape = WindowShape::range;
    window.value = form.packed();
    return fold_window<Real>(
        tree_, window, {0, 0, 0, static_cast<double>(cells.size() - 1), measures.back()},
        [&](std::int64_t /*dy*/, std::int64_t dx) { return cells[static_cast<std::size_t>(dx)]; });
  }

  Value look_elsewhere(NodeId id, const Place& place) {
    const Node& node = tree_[id];
    if (node.op == Op::total) return {state_.totals.at(id)};
    if (node.op == Op::shift)
      return value_at(node.operands.front(),
                      moved(place, {node.read.dy, node.read.dx, node.read.dl}));
    const auto [measures, is_new] = measures_.try_emplace(id);
    for (std::size_t i = 1; is_new && i < node.operands.size(); ++i)
      measures->second.push_back(value_of(tree_, node.operands[i], state_.params));
    if (grid().depth) return {fold_in_volume(node, measures->second, place)};
    return {fold_window<Real>(tree_, node, measures->second, [&](std::int64_t dy, std::int64_t dx) {
      return value_at(node.operands.front(), moved(place, {dy, dx, 0})).real;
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
  std::set<Place> offsets;
  Moment probe(state);
  probe.places_read = &offsets;
  if (!is_init && std::ranges::any_of(state.boundaries, has_fixed_side))
    probe.evaluate(evaluator, {});

  Moment moment(state);
  std::vector<Array> after = state.arrays;
  for (std::size_t index = 0; index < moment.grid().cells.size() && !stage.empty(); ++index) {
    const Place place = place_of(index, moment.grid());
    moment.evaluate(evaluator, place);
    for (const Assignment& assignment : stage) {
      const bool keeps_value = std::ranges::any_of(offsets, [&](const auto& offset) {
        return passes_fixed_edge(moment.grid(), moved(place, offset),
                                 state.boundaries[assignment.field]);
      });
      if (!keeps_value) after[assignment.field].cells[index] = evaluator.real(assignment.value);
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
  evaluator.evaluate({.step = state.step,
                      .grid = state.arrays.front().shape,
                      .depth = sides_of(state.arrays.front())[2]});
  wanted.take(state.step, evaluator.real(record.value));
}

template <class Real>
void apply_taps(const Program& program, const StencilOptions& options, std::vector<Array>& arrays,
                std::int64_t step) {
  const auto index_of = [names = Program::names_of(program.fields)](const std::string& name) {
    return static_cast<std::size_t>(std::find(names.begin(), names.end(), name) - names.begin());
  };
  const auto cell_of = [&](const std::string& field, std::int64_t plane, std::int64_t row,
                           std::int64_t col) -> double& {
    Array& array = arrays[index_of(field)];
    return array.depth ? array.at(plane, row, col) : array.at(row, col);
  };
  for (const Source& source : options.sources) {
    double& cell = cell_of(source.field, source.plane.value_or(0), source.row, source.col);
    Real sum = static_cast<Real>(cell) + static_cast<Real>(source.series(step));
    if (const auto stored = program.fields[index_of(source.field)].stored)
      round_cells(&sum, 1, *stored);
    cell = sum;
  }
  for (const auto& [field, rows, cols, take, given_planes] : options.receivers) {
    const Spacing planes = given_planes.value_or(Spacing{});
    std::vector<Real> samples;
    for (std::int64_t i = 0; i < planes.count * rows.count * cols.count; ++i) {
      samples.push_back(static_cast<Real>(
          cell_of(field, planes.first + i / cols.count / rows.count * planes.stride,
                  rows.first + i / cols.count % rows.count * rows.stride,
                  cols.first + i % cols.count * cols.stride)));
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
    fields.arrays.push_back(inputs.contains(field.name) ? inputs.at(field.name)
                                                        : Array::of(inputs.begin()->second.size()));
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
