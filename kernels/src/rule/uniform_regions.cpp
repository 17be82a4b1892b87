#include "rule/uniform_regions.hpp"

#include <chunkrun/core/cell_conversion.hpp>
#include <cmath>

#include "language/evaluate.hpp"

namespace chunkrun {
namespace {

template <class Real>
bool is_same(Real a, Real b) {
  return (a == b && std::signbit(a) == std::signbit(b)) || (std::isnan(a) && std::isnan(b));
}

template <class Real>
bool sees_other_value(const Boundary& boundary, const Read& read, Real value, bool at_edge) {
  const auto differs = [&](const Edge& edge) {
    return edge.mode == EdgeMode::odd ||
           (edge.mode == EdgeMode::constant && !is_same(static_cast<Real>(edge.value), value));
  };
  // Every tile of a volume has the ends of its lines.
  return (at_edge && read.dy != 0 && (differs(boundary.top) || differs(boundary.bottom))) ||
         (at_edge && read.dx != 0 && (differs(boundary.left) || differs(boundary.right))) ||
         (read.dl != 0 && (differs(boundary.front) || differs(boundary.back)));
}

template <class Real>
bool keeps(const Rule& rule, std::span<const std::uint64_t> bits, bool at_edge) {
  std::vector<Real> start(bits.size());
  for (std::size_t i = 0; i < bits.size(); ++i)
    convert_cells(&bits[i], rule.options.type, 1, &start[i]);
  std::vector<Real> values = start;
  const auto is_as_at_start = [&] {
    return std::equal(values.begin(), values.end(), start.begin(), is_same<Real>);
  };
  for (const Rule::Stage& stage : rule.stages) {
    bool is_disturbed = (at_edge || rule.is_volume()) && !is_as_at_start();
    Evaluator<Real> evaluator(rule.tree, stage.nodes, rule.params);
    evaluator.evaluate({.read = [&](const Read& read) {
      is_disturbed = is_disturbed || sees_other_value(rule.boundaries[read.field], read,
                                                      values[read.field], at_edge);
      return values[read.field];
    }});
    if (is_disturbed) return false;
    for (const auto& [field, value] : stage.assignments) values[field] = evaluator.real(value);
  }
  return is_as_at_start();
}

}  // namespace

bool keeps_uniform(const Rule& rule, std::span<const std::uint64_t> bits, bool at_edge) {
  // The host cannot speak for a device's library, or for its fast arithmetic.
  if (rule.footprint.depends_on_device || rule.options.fast_math || !rule.passes.empty())
    return false;
  for (const Op position : {Op::row, Op::col, Op::step, Op::rows, Op::cols, Op::along, Op::depth}) {
    if (rule.tree.has(position)) return false;
  }
  return rule.options.type == ElementType::float32 ? keeps<float>(rule, bits, at_edge)
                                                   : keeps<double>(rule, bits, at_edge);
}

}  // namespace chunkrun
