#include "support/reference.hpp"

#include <optional>

#include "language/evaluate.hpp"
#include "language/program.hpp"

namespace chunkrun::test {
namespace {

// Walks out from the edge one cell at a time, turning round at each end. Empty for a constant.
std::optional<std::int64_t> stand_in(std::int64_t at, std::int64_t size, EdgeMode mode) {
  if (mode == EdgeMode::constant) return std::nullopt;
  std::int64_t cell = at < 0 ? 0 : size - 1;
  std::int64_t heading = at < 0 ? -1 : 1;
  for (std::int64_t left = std::abs(at - cell); left > 0; --left) {
    if (cell + heading >= 0 && cell + heading < size) {
      cell += heading;
    } else if (mode == EdgeMode::wrap) {
      cell = size - 1 - cell;
    } else if (mode == EdgeMode::reflect || mode == EdgeMode::mirror) {
      heading = -heading;
      if (mode == EdgeMode::mirror && size > 1) cell += heading;
    }
  }
  return cell;
}

double padded(const Array& array, std::int64_t row, std::int64_t col, const Boundary& boundary) {
  if (col < 0 || col >= array.shape.cols) {
    const Edge& edge = col < 0 ? boundary.left : boundary.right;
    const auto inside = stand_in(col, array.shape.cols, edge.mode);
    if (!inside) return edge.value;
    col = *inside;
  }
  if (row < 0 || row >= array.shape.rows) {
    const Edge& edge = row < 0 ? boundary.top : boundary.bottom;
    const auto inside = stand_in(row, array.shape.rows, edge.mode);
    if (!inside) return edge.value;
    row = *inside;
  }
  return array.at(row, col);
}

bool passes_fixed_edge(std::int64_t row, std::int64_t col, Shape shape, const Boundary& boundary) {
  const auto is_fixed = [](const Edge& edge) { return edge.mode == EdgeMode::fixed; };
  return (row < 0 && is_fixed(boundary.top)) || (row >= shape.rows && is_fixed(boundary.bottom)) ||
         (col < 0 && is_fixed(boundary.left)) || (col >= shape.cols && is_fixed(boundary.right));
}

struct FieldCells {
  std::vector<Array> arrays;
  std::vector<Boundary> boundaries;
};

template <class Real>
void assign(const Stencil& stencil, const Stage& stage, FieldCells& fields, std::int64_t step,
            bool is_init) {
  std::vector<NodeId> roots;
  roots.reserve(stage.size());
  for (const Assignment& assignment : stage) roots.push_back(assignment.value);
  Evaluator<Real> evaluator(Syntax::of(stencil).tree, roots, Syntax::param_values(stencil));
  const std::vector<Array> before = fields.arrays;
  typename Evaluator<Real>::Cell cell{.step = step, .grid = before.front().shape};
  std::vector<Read> reads;
  cell.read = [&](const Read& read) {
    reads.push_back(read);
    return static_cast<Real>(padded(before[read.field], cell.row + read.dy, cell.col + read.dx,
                                    fields.boundaries[read.field]));
  };
  for (cell.row = 0; cell.row < cell.grid.rows; ++cell.row) {
    for (cell.col = 0; cell.col < cell.grid.cols; ++cell.col) {
      reads.clear();
      evaluator.evaluate(cell);
      for (const Assignment& assignment : stage) {
        const bool keeps_value =
            !is_init && std::any_of(reads.begin(), reads.end(), [&](const Read& read) {
              return passes_fixed_edge(cell.row + read.dy, cell.col + read.dx, cell.grid,
                                       fields.boundaries[assignment.field]);
            });
        if (!keeps_value)
          fields.arrays[assignment.field].at(cell.row, cell.col) = evaluator.real(assignment.value);
      }
    }
  }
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
  FieldCells fields;
  for (const Program::Field& field : program.fields) {
    fields.arrays.push_back(inputs.contains(field.name)
                                ? inputs.at(field.name)
                                : Array::filled(inputs.begin()->second.shape, 0));
    fields.boundaries.push_back(options.boundary.of(field.name, &program.boundaries));
  }
  for (const Assignment& init : program.inits) {
    if (!inputs.contains(program.fields[init.field].name))
      assign<Real>(stencil, {init}, fields, 0, true);
  }
  const auto by_name = [&] {
    Arrays result;
    for (std::size_t i = 0; i < program.fields.size(); ++i)
      result.emplace(program.fields[i].name, fields.arrays[i]);
    return result;
  };
  for (std::int64_t step = first_step; step < steps; ++step) {
    for (const Stage& stage : program.stages) assign<Real>(stencil, stage, fields, step, false);
    apply_taps<Real>(program, options, fields.arrays, step);
    if (after_step && after_step(step + 1, by_name())) break;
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
