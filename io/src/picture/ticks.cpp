#include "picture/ticks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chunkrun/core/text.hpp>
#include <cmath>

namespace chunkrun {
namespace {

constexpr std::size_t longest_label = 8;

// Ticks are whole multiples of ten to the power of `exponent`.
struct Step {
  std::int64_t multiple;
  int exponent;

  double size() const { return static_cast<double>(multiple) * std::pow(10.0, exponent); }
};

Step round_step(double least) {
  const int exponent = static_cast<int>(std::floor(std::log10(least)));
  for (const std::int64_t multiple : {1, 2, 5}) {
    const Step step{multiple, exponent};
    if (step.size() >= least) return step;
  }
  return {1, exponent + 1};
}

std::string decimal(std::int64_t multiple, int exponent) {
  return fmt::format("{:.{}f}", static_cast<double>(multiple) * std::pow(10.0, exponent),
                     std::max(0, -exponent));
}

// The number from `first` to `last` that ends in the most zeros.
std::int64_t roundest(std::int64_t first, std::int64_t last) {
  std::int64_t best = first;
  for (std::int64_t unit = 10; unit <= std::max(-first, last); unit *= 10) {
    const std::int64_t multiple = (first > 0 ? last : first) / unit * unit;
    if (multiple >= first && multiple <= last) best = multiple;
  }
  return best;
}

}  // namespace

Ticks round_ticks(double low, double high, double most, double least_step) {
  const double parts = std::max(most, 3.0);
  const double least = std::max(high / parts - low / parts, least_step);
  // Beyond this, neighbouring ticks could not be told apart.
  constexpr double most_steps_from_zero = 1e15;
  if (!std::isnormal(least) || std::abs(low) / least > most_steps_from_zero) return {};
  const Step step = round_step(least);
  constexpr double slack = 1e-6;
  const std::int64_t first = std::llround(std::ceil(low / step.size() - slack)) * step.multiple;
  const std::int64_t last = std::llround(std::floor(high / step.size() + slack)) * step.multiple;
  const auto fit = [&](std::int64_t offset, int exponent) {
    return std::max(decimal(first - offset, exponent).size(),
                    decimal(last - offset, exponent).size()) <= longest_label;
  };
  const double unit = std::pow(10.0, step.exponent);
  const std::int64_t offset = fit(0, step.exponent) || fit(0, 0) ? 0 : roundest(first, last);
  const int exponent = fit(offset, step.exponent) ? step.exponent : 0;

  Ticks result;
  for (std::int64_t i = first; i <= last; i += step.multiple)
    result.ticks.push_back({static_cast<double>(i) * unit, decimal(i - offset, exponent)});
  if (exponent != step.exponent) result.note = fmt::format("×1e{}", step.exponent);
  if (offset != 0) {
    result.note =
        trimmed(fmt::format("{} {:+.15g}", result.note, static_cast<double>(offset) * unit));
  }
  return result;
}

}  // namespace chunkrun
