#include "support/reference_folds.hpp"

#include <cmath>
#include <numeric>

namespace chunkrun::test {
namespace {

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

template <class Real>
bool comes_before(Real a, Real b) {
  return a < b || (a == b && std::signbit(a) && !std::signbit(b));
}

// Shewchuk's sum, as doubles that do not overlap, from the smallest.
struct ExactSum {
  void add(double value) {
    std::size_t kept = 0;
    for (double part : parts) {
      if (std::abs(value) < std::abs(part)) std::swap(value, part);
      const double high = value + part;
      if (const double low = part - (high - value); low != 0) parts[kept++] = low;
      value = high;
    }
    parts.resize(kept);
    parts.push_back(value);
  }
  long double rough() const { return std::accumulate(parts.begin(), parts.end(), 0.0L); }

  std::vector<double> parts;
};

template <class Real>
Real nearest_quotient(const ExactSum& sum, double count) {
  const auto error_of = [&](double quotient) {
    ExactSum rest = sum;
    rest.add(-quotient * count);
    rest.add(-std::fma(quotient, count, -quotient * count));
    return std::abs(rest.rough());
  };
  // A tie is exact in a long double, and so has already gone to the even side.
  const auto guess = static_cast<Real>(sum.rough() / count);
  for (const Real way : {-INFINITY, INFINITY}) {
    const Real other = std::nextafter(guess, way);
    if (error_of(other) < error_of(guess)) return other;
  }
  return guess;
}

// Past `most_unfused` cells each way, each product is added with one rounding.
template <class Real>
Real blurred(double given_sigma, std::int64_t most_unfused,
             const std::function<Real(std::int64_t)>& at) {
  const auto with_weights_in = [&](auto sigma) -> Real {
    using Weight = decltype(sigma);
    Real sum = at(0);
    Weight weights = 0;
    const auto radius = static_cast<std::int64_t>(4 * sigma + Weight{0.5});
    for (std::int64_t i = 1; i <= radius; ++i) {
      const Weight weight = std::exp(static_cast<Weight>(i * i) * (Weight{-0.5} / (sigma * sigma)));
      const Real pair = at(-i) + at(i);
      sum = radius > most_unfused ? std::fma(static_cast<Real>(weight), pair, sum)
                                  : sum + static_cast<Real>(weight) * pair;
      weights += weight;
    }
    return static_cast<Real>(1 / (1 + 2 * weights)) * sum;
  };
  return given_sigma <= 4 ? with_weights_in(static_cast<Real>(given_sigma))
                          : with_weights_in(given_sigma);
}

template <class Real>
Real correlated(const Stencil::Table& table, const CellInVolume<Real>& at) {
  const std::size_t axes = table.sides.size();
  const std::int64_t cols = table.sides.back();
  const std::int64_t rows = axes > 1 ? table.sides[axes - 2] : 1;
  const std::int64_t planes = axes > 2 ? table.sides.front() : 1;
  std::optional<Real> sum;
  for (std::int64_t i = 0; i < planes * rows * cols; ++i) {
    const Real cell =
        at(i / cols / rows - planes / 2, i / cols % rows - rows / 2, i % cols - cols / 2);
    const auto weight = static_cast<Real>(table.values[static_cast<std::size_t>(i)]);
    if (weight != 0) sum = sum ? *sum + weight * cell : weight * cell;
  }
  return sum.value_or(0);
}

template <class Real>
Real commonest(const std::vector<Real>& sorted) {
  return Real{0} + *std::ranges::max_element(
                       sorted, {}, [&](Real value) { return std::ranges::count(sorted, value); });
}

template <class Real>
Real variance_of(const std::vector<Real>& cells) {
  const auto count = static_cast<long double>(cells.size());
  long double mean = 0;
  for (const Real cell : cells) mean += (cell - static_cast<long double>(cells.front())) / count;
  mean += cells.front();
  long double variance = 0;
  for (const Real cell : cells) variance += (cell - mean) * (cell - mean) / count;
  return static_cast<Real>(variance);
}

template <class Real>
Real percentile_of(const std::vector<Real>& sorted, double rank) {
  Real place = static_cast<Real>(sorted.size() - 1) * static_cast<Real>(rank) / 100;
  if (std::abs(place - std::round(place)) <= 2 * std::numeric_limits<Real>::epsilon() * place)
    place = std::round(place);
  const Real low = sorted[static_cast<std::size_t>(place)];
  const Real high = sorted[static_cast<std::size_t>(std::ceil(place))];
  const Real share = place - std::floor(place);
  if (low == high) return low;
  return share < 0.5 ? low + (high - low) * share : high - (high - low) * (1 - share);
}

template <class Real>
Real fold_cells(const WindowForm& form, std::vector<Real> cells, double rank) {
  const auto or_0 = [&](Real cell) { return form.skips_nans && std::isnan(cell) ? 0 : cell; };
  const Real sum = std::accumulate(cells.begin() + 1, cells.end(), or_0(cells.front()),
                                   [&](Real so_far, Real cell) { return so_far + or_0(cell); });
  if (form.fold == Fold::sum) return sum;
  const bool had_nans = std::erase_if(cells, [](Real cell) { return std::isnan(cell); }) > 0;
  if (cells.empty() || (had_nans && !form.skips_nans)) return static_cast<Real>(not_a_number);
  std::ranges::sort(cells, comes_before<Real>);
  const std::size_t middle = cells.size() / 2;
  switch (form.fold) {
    case Fold::mean: return sum / static_cast<Real>(cells.size());
    case Fold::min: return cells.front();
    case Fold::max: return cells.back();
    case Fold::median:
      return cells.size() % 2 == 1 ? cells[middle] : (cells[middle - 1] + cells[middle]) / 2;
    case Fold::var: return variance_of(cells);
    case Fold::std: return std::sqrt(variance_of(cells));
    case Fold::mode: return commonest(cells);
    default: return percentile_of(cells, rank);
  }
}

}  // namespace

template <class Real>
Real fold_window(const Tree& tree, const Node& window, const std::vector<double>& measures,
                 const std::function<Real(std::int64_t, std::int64_t)>& at) {
  const WindowForm form = WindowForm::of(window);
  if (form.shape == WindowShape::table) {
    return correlated<Real>(*tree.tables[form.table], [&](std::int64_t /*dz*/, std::int64_t dy,
                                                          std::int64_t dx) { return at(dy, dx); });
  }
  if (form.shape == WindowShape::gaussian) {
    const std::int64_t most_unfused = measures[0] == 0 || measures[1] == 0 ? 16 : 2;
    return blurred<Real>(measures[1], most_unfused, [&](std::int64_t dx) {
      return blurred<Real>(measures[0], most_unfused, [&](std::int64_t dy) { return at(dy, dx); });
    });
  }
  const auto whole = [&](std::size_t index) { return static_cast<std::int64_t>(measures[index]); };
  const bool is_disk = form.shape == WindowShape::disk;
  const Box offsets = form.shape == WindowShape::range
                          ? Box{whole(0), whole(2), whole(1) + 1, whole(3) + 1}
                          : Box{0, 0, 1, 1}.grown({whole(0), whole(is_disk ? 0 : 1)});
  std::vector<Real> cells;
  for (std::int64_t dy = offsets.top; dy < offsets.bottom; ++dy) {
    for (std::int64_t dx = offsets.left; dx < offsets.right; ++dx) {
      if (!is_disk || static_cast<double>(dy * dy + dx * dx) <= measures[0] * measures[0])
        cells.push_back(at(dy, dx));
    }
  }
  return fold_cells(form, std::move(cells), measures.back());
}

template <class Real>
Real weigh_in_volume(const Tree& tree, const Node& window, const std::vector<double>& measures,
                     const CellInVolume<Real>& at) {
  const WindowForm form = WindowForm::of(window);
  if (form.shape == WindowShape::table) return correlated(*tree.tables[form.table], at);
  constexpr std::int64_t never_fused = 1000;
  return blurred<Real>(measures[0], never_fused, [&](std::int64_t dz) {
    return blurred<Real>(measures[1], never_fused, [&](std::int64_t dy) {
      return blurred<Real>(measures[2], never_fused,
                           [&](std::int64_t dx) { return at(dz, dy, dx); });
    });
  });
}

template <class Real>
Real total_of(TotalKind kind, std::vector<double> cells) {
  std::erase_if(cells, [](double cell) { return std::isnan(cell); });
  if (kind == TotalKind::count)
    return static_cast<Real>(std::ranges::count_if(cells, [](double cell) { return cell != 0; }));
  if (cells.empty()) return kind == TotalKind::sum ? 0 : static_cast<Real>(not_a_number);
  if (kind == TotalKind::min)
    return static_cast<Real>(std::ranges::min(cells, comes_before<double>));
  if (kind == TotalKind::max)
    return static_cast<Real>(std::ranges::max(cells, comes_before<double>));
  ExactSum sum;
  double infinities = 0;
  for (const double cell : cells) {
    if (std::isinf(cell)) infinities += cell;
    if (std::isfinite(cell)) sum.add(cell);
  }
  if (infinities != 0) return static_cast<Real>(infinities);
  return nearest_quotient<Real>(sum,
                                kind == TotalKind::mean ? static_cast<double>(cells.size()) : 1);
}

template float fold_window(const Tree&, const Node&, const std::vector<double>&,
                           const std::function<float(std::int64_t, std::int64_t)>&);
template double fold_window(const Tree&, const Node&, const std::vector<double>&,
                            const std::function<double(std::int64_t, std::int64_t)>&);
template float weigh_in_volume(const Tree&, const Node&, const std::vector<double>&,
                               const CellInVolume<float>&);
template double weigh_in_volume(const Tree&, const Node&, const std::vector<double>&,
                                const CellInVolume<double>&);
template float total_of(TotalKind, std::vector<double>);
template double total_of(TotalKind, std::vector<double>);

}  // namespace chunkrun::test
