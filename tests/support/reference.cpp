#include "support/reference.hpp"

#include <optional>

#include "evaluate.hpp"
#include "program.hpp"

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

template <class Real>
void assign(const Stencil& stencil, const std::vector<Assignment>& assignments,
            std::vector<Array>& fields, const Boundary& boundary, std::int64_t step, bool is_init) {
  std::vector<NodeId> roots;
  roots.reserve(assignments.size());
  for (const Assignment& assignment : assignments) roots.push_back(assignment.value);
  Evaluator<Real> evaluator(stencil.program().tree, roots, stencil.param_values());
  const std::vector<Array> before = fields;
  typename Evaluator<Real>::Cell cell{.step = step, .grid = fields.front().shape};
  bool keeps_value = false;
  cell.read = [&](const Read& read) {
    keeps_value = keeps_value ||
                  (!is_init &&
                   passes_fixed_edge(cell.row + read.dy, cell.col + read.dx, cell.grid, boundary));
    return static_cast<Real>(
        padded(before[read.field], cell.row + read.dy, cell.col + read.dx, boundary));
  };
  for (cell.row = 0; cell.row < cell.grid.rows; ++cell.row) {
    for (cell.col = 0; cell.col < cell.grid.cols; ++cell.col) {
      keeps_value = false;
      evaluator.evaluate(cell);
      if (keeps_value) continue;
      for (const Assignment& assignment : assignments)
        fields[assignment.field].at(cell.row, cell.col) = evaluator.real(assignment.value);
    }
  }
}

}  // namespace

Arrays interpret(const Stencil& stencil, const Arrays& inputs, std::int64_t steps,
                 const StencilOptions& options) {
  const Program& program = stencil.program();
  std::vector<Array> fields;
  for (const Program::Field& field : program.fields) {
    fields.push_back(inputs.contains(field.name) ? inputs.at(field.name)
                                                 : Array::filled(inputs.begin()->second.shape, 0));
  }
  const auto assign_all = options.type == ElementType::float32 ? assign<float> : assign<double>;
  for (const Assignment& init : program.inits) {
    if (!inputs.contains(program.fields[init.field].name))
      assign_all(stencil, {init}, fields, options.boundary, 0, true);
  }
  for (std::int64_t step = 0; step < steps; ++step)
    assign_all(stencil, program.assignments, fields, options.boundary, step, false);
  Arrays result;
  for (std::size_t i = 0; i < fields.size(); ++i) result.emplace(program.fields[i].name, fields[i]);
  return result;
}

}  // namespace chunkrun::test
