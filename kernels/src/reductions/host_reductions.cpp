#include "reductions/host_reductions.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <chunkrun/core/cell_conversion.hpp>
#include <chunkrun/core/vector_widths.hpp>
#include <cmath>
#include <numeric>

#include "reductions/totals.hpp"

namespace chunkrun {
namespace {

// A block stays in the first-level cache, and a sum of it takes only 10 more bits than a cell.
constexpr int block_cells = 1024;
constexpr int block_bits = 10;
constexpr int lanes = 32;
using Doubles = std::array<double, block_cells>;

// Gives cells a whole block at a time, with zeros after the last.
template <class Real>
class Blocks {
 public:
  Blocks(const HostCells& cells, std::int64_t count) : cells_(cells), count_(count) {}

  const Real* at(std::int64_t first) {
    const std::int64_t count = std::min<std::int64_t>(block_cells, count_ - first);
    const auto* start = static_cast<const std::byte*>(cells_.first) +
                        (cells_.is_uniform ? 0 : first * size_of(cells_.type));
    if (cells_.type == element_type_of<Real>() && count == block_cells && !cells_.is_uniform)
      return reinterpret_cast<const Real*>(start);
    convert_cells(start, cells_.type, cells_.is_uniform ? 1 : count, buffer_.data());
    if (cells_.is_uniform) std::fill_n(buffer_.begin(), count, buffer_.front());
    std::fill(buffer_.begin() + count, buffer_.end(), Real{0});
    return buffer_.data();
  }

 private:
  HostCells cells_;
  std::int64_t count_;
  std::array<Real, block_cells> buffer_;
};

template <class Term>
double sum_of_block(Term term) {
  std::array<double, lanes> sums{};
  for (int first = 0; first < block_cells; first += lanes) {
    for (int lane = 0; lane < lanes; ++lane)
      sums[static_cast<std::size_t>(lane)] += term(first + lane);
  }
  for (std::size_t half = lanes / 2; half > 0; half /= 2) {
    for (std::size_t lane = 0; lane < half; ++lane) sums[lane] += sums[lane + half];
  }
  return sums.front();
}

template <class Real>
double blas_of(BlasReduction routine, std::span<const HostCells> grids, std::int64_t count) {
  Blocks<Real> xs(grids.front(), count);
  Blocks<Real> ys(grids.back(), count);
  double total = 0;
  for (std::int64_t first = 0; first < count; first += block_cells) {
    const Real* x = xs.at(first);
    const Real* y = routine == BlasReduction::dot ? ys.at(first) : x;
    total += routine == BlasReduction::asum
                 ? sum_of_block([&](int i) { return static_cast<double>(std::abs(x[i])); })
                 : sum_of_block([&](int i) {
                     return static_cast<double>(x[i]) * static_cast<double>(y[i]);
                   });
  }
  if (routine != BlasReduction::nrm2) return total;
  const bool is_safe =
      sizeof(Real) == 4 || (total > 0x1p-800 && total < 0x1p1000) || std::isnan(total);
  if (is_safe) return std::sqrt(total);
  // Some squares may have overflowed, or lost their bits.
  long double wide = 0;
  for (std::int64_t first = 0; first < count; first += block_cells) {
    for (const long double cell : std::span(xs.at(first), block_cells)) wide += cell * cell;
  }
  return static_cast<double>(std::sqrt(wide));
}

// The digits of an exact sum, in units of 2 to a power, as in opencl/totals.cl.
class ExactSum {
 public:
  ExactSum(std::span<std::uint64_t> digits, int unit) : digits_(digits), unit_(unit) {}

  // Adds `value` times 2^`power`, which must be a whole number of units.
  void add(double value, int power = 0) {
    if (value == 0) return;
    int exponent = 0;
    auto size = static_cast<std::uint64_t>(std::abs(std::frexp(value, &exponent)) * 0x1p53);
    int shift = exponent - 53 + power - unit_;
    if (shift < 0) size >>= -std::exchange(shift, 0);
    const std::uint64_t low = size << (shift % 32);
    const std::array parts{low & 0xffffffff, low >> 32, size >> 32 >> (32 - shift % 32)};
    auto digit = static_cast<std::size_t>(shift / 32);
    for (const std::uint64_t part : parts) {
      if (part != 0) digits_[digit] += value < 0 ? 0 - part : part;
      ++digit;
    }
  }

  // Adds a block of terms under 2^`top` that are multiples of 2^`bottom`, and uses them up. Adding
  // and taking away a large number splits off their leading bits, whose sum then cannot round.
  void add_block(Doubles& terms, int top, int bottom) {
    constexpr int bits_in_round = 51 - block_bits;
    for (; top - bottom > 53 - block_bits; top -= bits_in_round) {
      const double large = std::ldexp(1.5, top + block_bits + 1);
      add(sum_of_block([&](int i) {
        double& term = terms[static_cast<std::size_t>(i)];
        const double leading = (term + large) - large;
        term -= leading;
        return leading;
      }));
    }
    add(sum_of_block([&](int i) { return terms[static_cast<std::size_t>(i)]; }));
  }

 private:
  std::span<std::uint64_t> digits_;
  int unit_;
};

// The leading 26 bits of a number that is not near overflow. What is left has 26 at most too.
double upper_half(double value) {
  const double scaled = value * (0x1p27 + 1);
  return scaled - (scaled - value);
}

template <class Real>
class Summarizer {
  using Limits = std::numeric_limits<Real>;
  using Bits = std::conditional_t<sizeof(Real) == 4, std::uint32_t, std::uint64_t>;
  static constexpr ElementType type = element_type_of<Real>();
  static constexpr int unit = Limits::min_exponent - Limits::digits;
  static constexpr Bits sign = Bits{1} << (8 * sizeof(Real) - 1);
  static constexpr Bits infinite = std::bit_cast<Bits>(Limits::infinity());

 public:
  explicit Summarizer(std::span<std::uint64_t> words) : words_(words) {}

  void take(const Real* cells, int count) {
    Bits numbers = 0;
    Bits zeros = 0;
    Bits rising = 0;
    Bits falling = 0;
    for (int i = 0; i < count; ++i) {
      const auto bits = std::bit_cast<Bits>(cells[i]);
      const Bits is_number = Bits{0} - Bits{(bits & ~sign) <= infinite};
      const Bits key = bits ^ ((Bits{0} - (bits >> (8 * sizeof(Real) - 1))) | sign);
      numbers -= is_number;
      zeros += Bits{(bits & ~sign) == 0};
      rising = std::max(rising, key & is_number);
      falling = std::max(falling, ~key & is_number);
    }
    words_[present] += numbers;
    words_[nonzero] += numbers - zeros;
    words_[least] = std::max<std::uint64_t>(words_[least], falling);
    words_[greatest] = std::max<std::uint64_t>(words_[greatest], rising);
    if (words_.size() == first_of_sum) return;
    words_[first_of_sum] += numbers;
    if (rising == (infinite | sign) || falling == (infinite | sign)) {
      words_[first_of_sum + 1] +=
          static_cast<std::uint64_t>(std::count(cells, cells + count, Limits::infinity()));
      words_[first_of_sum + 2] +=
          static_cast<std::uint64_t>(std::count(cells, cells + count, -Limits::infinity()));
    }
    take_moments(cells);
  }

 private:
  void take_moments(const Real* cells) {
    Bits largest = 0;
    // One less than the smallest size, so that zero wraps round and does not count.
    Bits below_smallest = ~Bits{0};
    for (std::size_t i = 0; i < block_cells; ++i) {
      const auto given = std::bit_cast<Bits>(cells[i]);
      const Bits bits = given & (Bits{0} - Bits{(given & ~sign) < infinite});
      largest = std::max(largest, bits & ~sign);
      below_smallest = std::min(below_smallest, (bits & ~sign) - 1);
      finite_[i] = std::bit_cast<Real>(bits);
    }
    if (largest == 0) return;
    const int top = std::ilogb(std::bit_cast<Real>(largest)) + 1;
    const int bottom =
        std::max(unit, std::ilogb(std::bit_cast<Real>(below_smallest + 1)) + 1 - Limits::digits);
    ExactSum sum(words_.subspan(first_of_sum + totals::sum_counts,
                                totals::sum_words(type) - totals::sum_counts),
                 unit);
    ExactSum squares(words_.last(totals::square_words(type)), 2 * unit);
    if (top > 480 || bottom < -480) return take_one_by_one(sum, squares);
    const auto add_squares = [&](auto product) {
      std::transform(finite_.begin(), finite_.end(), terms_.begin(), product);
      squares.add_block(terms_, 2 * top + 2, 2 * bottom);
    };
    if constexpr (sizeof(Real) == 4) {
      std::transform(finite_.begin(), finite_.end(), terms_.begin(),
                     [](double x) { return x * x; });
      squares.add_block(terms_, 2 * top, 2 * bottom);
    } else {
      add_squares([](double x) { return upper_half(x) * upper_half(x); });
      add_squares([](double x) { return 2 * upper_half(x) * (x - upper_half(x)); });
      add_squares([](double x) { return (x - upper_half(x)) * (x - upper_half(x)); });
    }
    sum.add_block(finite_, top, bottom);
  }

  // For cells whose squares a double cannot hold.
  void take_one_by_one(ExactSum& sum, ExactSum& squares) const {
    for (const double cell : finite_) {
      int power = 0;
      const double fraction = std::frexp(cell, &power);
      const double upper = upper_half(fraction);
      const double lower = fraction - upper;
      sum.add(cell);
      for (const double term : {upper * upper, 2 * upper * lower, lower * lower})
        squares.add(term, 2 * power);
    }
  }

  std::span<std::uint64_t> words_;
  alignas(64) Doubles finite_;
  alignas(64) Doubles terms_;
};

template <class Real>
void summarize_as(const HostCells& cells, std::int64_t count, std::span<std::uint64_t> words) {
  Blocks<Real> blocks(cells, count);
  Summarizer<Real> summarizer(words);
  for (std::int64_t first = 0; first < count; first += block_cells)
    summarizer.take(blocks.at(first),
                    static_cast<int>(std::min<std::int64_t>(block_cells, count - first)));
}

CHUNKRUN_FOR_EACH_WIDTH void summarize_widely(const HostCells& cells, ElementType type,
                                              std::int64_t count, std::span<std::uint64_t> words) {
  type == ElementType::float32 ? summarize_as<float>(cells, count, words)
                               : summarize_as<double>(cells, count, words);
}

CHUNKRUN_FOR_EACH_WIDTH double blas_widely(BlasReduction routine, std::span<const HostCells> grids,
                                           ElementType type, std::int64_t count) {
  return type == ElementType::float32 ? blas_of<float>(routine, grids, count)
                                      : blas_of<double>(routine, grids, count);
}

}  // namespace

void summarize_on_host(const HostCells& cells, ElementType type, std::int64_t count,
                       std::span<std::uint64_t> words) {
  summarize_widely(cells, type, count, words);
}

double blas_on_host(BlasReduction routine, std::span<const HostCells> grids, ElementType type,
                    std::int64_t count) {
  return blas_widely(routine, grids, type, count);
}

}  // namespace chunkrun
