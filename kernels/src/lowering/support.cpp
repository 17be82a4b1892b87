#include "lowering/support.hpp"

#include <fmt/format.h>

#include <chunkrun/core/error.hpp>
#include <cmath>

namespace chunkrun {
namespace {

double within(double value, double most) {
  return value >= 0 ? std::min(value, most) : 0;
}

std::int64_t radius_of(const Tree& tree, const Node& window, std::size_t axis, ElementType type) {
  const double measure = measure_of(tree, window, axis);
  if (WindowForm::of(window).shape != WindowShape::gaussian)
    return static_cast<std::int64_t>(within(measure, limits::radius));
  return std::ssize(gaussian_weights(within(measure, limits::sigma), type).weights);
}

template <class Real>
GaussianWeights weights_in(Real sigma) {
  const auto radius = static_cast<std::int64_t>(std::floor(4 * sigma + Real{0.5}));
  const Real decay = Real{-0.5} / (sigma * sigma);
  GaussianWeights result;
  Real sum = 0;
  for (std::int64_t distance = 1; distance <= radius; ++distance) {
    const Real weight = std::exp(static_cast<Real>(distance * distance) * decay);
    result.weights.push_back(weight);
    sum += weight;
  }
  result.factor = 1 / (1 + 2 * sum);
  return result;
}

}  // namespace

void check_measures(const Tree& tree, const Node& window, const std::string& origin,
                    bool is_volume) {
  const WindowForm form = WindowForm::of(window);
  const auto require = [&](std::size_t index, const char* what, double most, bool is_whole) {
    const double value = measure_of(tree, window, index);
    if (value >= 0 && value <= most && (!is_whole || value == std::floor(value))) return;
    throw UsageError(fmt::format("in {}, {} is {}, but must be {}from 0 to {}.", origin, what,
                                 value, is_whole ? "a whole number " : "", most));
  };
  for (std::size_t axis = 0; axis < (is_volume ? 3 : 2); ++axis) {
    if (form.shape == WindowShape::box) require(axis, "the radius of a box", limits::radius, true);
    if (form.shape == WindowShape::gaussian)
      require(axis, "the sigma of a Gaussian", limits::sigma, false);
  }
  if (form.shape == WindowShape::disk) require(0, "the radius of a disk", limits::radius, false);
  if (form.fold == Fold::percentile)
    require(window.operands.size() - 2, "the rank of a percentile", 100, false);
}

Box bounds_of(const Tree& tree, const Node& window, ElementType type) {
  const WindowForm form = WindowForm::of(window);
  const auto radius = [&](std::size_t axis) { return radius_of(tree, window, axis, type); };
  if (form.shape == WindowShape::range) return offsets_of_range(tree, window);
  if (form.shape != WindowShape::table)
    return own_cell.grown({radius(0), radius(form.shape == WindowShape::disk ? 0 : 1)});
  const Shape shape = shape_of(*tree.tables[form.table]);
  return Box::of(shape).moved({-(shape.rows / 2), -(shape.cols / 2)});
}

OffsetBlock block_in_volume(const Tree& tree, const Node& window, ElementType type) {
  const WindowForm form = WindowForm::of(window);
  if (form.shape == WindowShape::range) return block_of_range(tree, window, true);
  std::vector<std::int64_t> sides;
  if (form.shape == WindowShape::table) {
    sides = tree.tables[form.table]->sides;
    sides.insert(sides.begin(), 3 - sides.size(), 1);
  } else {
    for (const std::size_t axis : {0U, 1U, 2U})
      sides.push_back(2 * radius_of(tree, window, axis, type) + 1);
  }
  return {{-(sides[0] / 2), -(sides[1] / 2), -(sides[2] / 2)},
          {(sides[0] - 1) / 2, (sides[1] - 1) / 2, (sides[2] - 1) / 2}};
}

std::vector<Box> runs_of(const Tree& tree, const Node& window) {
  const Box bounds = bounds_of(tree, window, ElementType::float64);
  std::vector<Box> runs;
  for (std::int64_t dy = bounds.top; dy < bounds.bottom; ++dy) {
    Box& run = runs.emplace_back(Box{dy, bounds.left, dy + 1, bounds.right});
    if (WindowForm::of(window).shape != WindowShape::disk) continue;
    const double radius = measure_of(tree, window, 0);
    const double room = radius * radius - static_cast<double>(dy * dy);
    auto half = static_cast<std::int64_t>(std::sqrt(room));
    if (static_cast<double>(half * half) > room) --half;
    run = {dy, -half, dy + 1, half + 1};
  }
  return runs;
}

std::int64_t count_of(const std::vector<Box>& runs) {
  std::int64_t count = 0;
  for (const Box& run : runs) count += run.cells();
  return count;
}

std::vector<Term> terms_of(const std::vector<Box>& runs) {
  std::vector<Term> terms;
  for (const Box& run : runs) {
    for (std::int64_t dx = run.left; dx < run.right; ++dx) terms.push_back({run.top, dx});
  }
  return terms;
}

std::vector<Term> terms_of(const Stencil::Table& table) {
  const Shape shape = shape_of(table);
  std::vector<Term> terms;
  for (std::int64_t i = 0; i < shape.cells(); ++i) {
    const double weight = table.values[static_cast<std::size_t>(i)];
    if (weight != 0)
      terms.push_back({i / shape.cols - shape.rows / 2, i % shape.cols - shape.cols / 2, weight});
  }
  return terms;
}

// Up to a sigma of 4 they are worked out in the compute type, since the bits of the built-in
// `gaussian` are released. Longer sums would lose too much in float32.
GaussianWeights gaussian_weights(double sigma, ElementType type) {
  return type == ElementType::float32 && sigma <= 4 ? weights_in(static_cast<float>(sigma))
                                                    : weights_in(sigma);
}

}  // namespace chunkrun
