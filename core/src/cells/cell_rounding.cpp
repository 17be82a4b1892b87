#include <algorithm>
#include <array>
#include <bit>
#include <chunkrun/core/cell_conversion.hpp>
#include <chunkrun/core/element_type.hpp>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

namespace chunkrun {
namespace {

template <class Number>
using Limits = std::numeric_limits<Number>;

// Short enough for 32-bit counters, which vectorise well, and for a buffer on the stack.
constexpr int batch = 2048;

constexpr std::uint16_t half_infinity = 0x7c00;

// Half to even. Baseline x86-64 has no instruction for it, so the adder does the rounding.
template <class Real>
Real nearest_whole(Real value) {
  constexpr Real all_whole = 1 / Limits<Real>::epsilon();
  const Real size = std::abs(value);
  return std::copysign(size < all_whole ? (size + all_whole) - all_whole : size, value);
}

Half nearest_half(double value) {
  if (std::isnan(value)) return {0x7e00};
  const double size = std::abs(value);
  std::uint64_t bits = half_infinity;
  if (size < 0x1p-14) {
    bits = static_cast<std::uint64_t>(nearest_whole(size * 0x1p24));
  } else if (size < 65520) {
    constexpr int dropped = 52 - 10;
    bits = std::bit_cast<std::uint64_t>(size);
    bits += (std::uint64_t{1} << (dropped - 1)) - 1 + ((bits >> dropped) & 1);
    bits = (bits >> dropped) - ((1023 - 15) << 10);
  }
  return {static_cast<std::uint16_t>(bits | (std::signbit(value) ? 0x8000 : 0))};
}

bool is_infinite(Half cell) {
  return (cell.bits & 0x7fff) == half_infinity;
}

template <class Number>
bool is_infinite(Number cell) {
  if constexpr (std::is_integral_v<Number>) {
    return false;
  } else {
    return std::abs(cell) == Limits<Number>::infinity();
  }
}

template <class Stored, class Number>
Stored nearest_real(Number value) {
  if constexpr (std::is_same_v<Stored, Half>) {
    return nearest_half(static_cast<double>(value));
  } else {
    return std::isnan(value) ? Limits<Stored>::quiet_NaN() : static_cast<Stored>(value);
  }
}

template <class Stored, class Real>
Real as_stored(Real cell) {
  if constexpr (std::is_same_v<Stored, Half>) {
    return float16_value(nearest_half(cell).bits);
  } else if constexpr (std::is_integral_v<Stored>) {
    const Real whole = std::clamp(nearest_whole(cell), static_cast<Real>(Limits<Stored>::min()),
                                  static_cast<Real>(Limits<Stored>::max()));
    return whole + 0;  // Turns -0 into 0.
  } else {
    return static_cast<Real>(static_cast<Stored>(cell));
  }
}

template <class Number, class Stored>
StoreCounts store_batch(const Number* __restrict cells, int count, Stored* __restrict result,
                        std::uint64_t nan_bits) {
  int too_low = 0;
  int too_high = 0;
  int nans = 0;
  for (int i = 0; i < count; ++i) {
    const Number cell = cells[i];
    if constexpr (!std::is_integral_v<Stored>) {
      result[i] = nearest_real<Stored>(cell);
      const bool overflows = is_infinite(result[i]) && !is_infinite(cell);
      too_low += overflows && !(cell > 0);
      too_high += overflows && cell > 0;
    } else if constexpr (std::is_integral_v<Number>) {
      const bool is_low = std::cmp_less(cell, Limits<Stored>::min());
      const bool is_high = std::cmp_greater(cell, Limits<Stored>::max());
      result[i] = is_low    ? Limits<Stored>::min()
                  : is_high ? Limits<Stored>::max()
                            : static_cast<Stored>(cell);
      too_low += is_low;
      too_high += is_high;
    } else {
      // Both are exact in any real type, as the largest integer is not.
      constexpr auto least = static_cast<Number>(Limits<Stored>::min());
      constexpr auto past_most = 2 * static_cast<Number>((Limits<Stored>::max() >> 1) + 1);
      const Number whole = nearest_whole(cell);
      const bool is_high = whole >= past_most;
      const bool is_nan = std::isnan(whole);
      const Number raised = whole > least ? whole : least;
      const auto within = static_cast<Stored>(is_high ? least : raised);
      const Stored clamped = is_high ? Limits<Stored>::max() : within;
      result[i] = is_nan ? static_cast<Stored>(nan_bits) : clamped;
      too_low += whole < least;
      too_high += is_high;
      nans += is_nan;
    }
  }
  return {too_low, too_high, nans};
}

template <class Number>
StoreCounts store_batch_as(const void* cells, int count, void* result, ElementType stored,
                           std::uint64_t nan_bits) {
  return with_cell_of(stored, [&]<class Stored>(Stored) {
    return store_batch(static_cast<const Number*>(cells), count, static_cast<Stored*>(result),
                       nan_bits);
  });
}

StoreCounts store_any_batch(const void* cells, ElementType type, int count, void* result,
                            ElementType stored, std::uint64_t nan_bits) {
  switch (type) {
    case ElementType::float32: return store_batch_as<float>(cells, count, result, stored, nan_bits);
    case ElementType::float64:
      return store_batch_as<double>(cells, count, result, stored, nan_bits);
    case ElementType::int64:
      return store_batch_as<std::int64_t>(cells, count, result, stored, nan_bits);
    case ElementType::uint64:
      return store_batch_as<std::uint64_t>(cells, count, result, stored, nan_bits);
    default:
      std::array<double, batch> exact;
      convert_cells(cells, type, count, exact.data());
      return store_batch_as<double>(exact.data(), count, result, stored, nan_bits);
  }
}

}  // namespace

StoreCounts store_cells(const void* cells, ElementType type, std::int64_t count, void* result,
                        ElementType stored, std::uint64_t nan_bits) {
  StoreCounts total;
  if (type == stored) {
    std::memcpy(result, cells, static_cast<std::size_t>(count * size_of(type)));
    return total;
  }
  for (std::int64_t first = 0; first < count; first += batch) {
    const StoreCounts counts = store_any_batch(
        static_cast<const std::byte*>(cells) + first * size_of(type), type,
        static_cast<int>(std::min<std::int64_t>(batch, count - first)),
        static_cast<std::byte*>(result) + first * size_of(stored), stored, nan_bits);
    total.too_low += counts.too_low;
    total.too_high += counts.too_high;
    total.nans += counts.nans;
  }
  return total;
}

template <class Real>
void round_cells(Real* cells, std::int64_t count, ElementType stored) {
  with_cell_of(stored, [&]<class Stored>(Stored) {
    for (std::int64_t i = 0; i < count; ++i) cells[i] = as_stored<Stored>(cells[i]);
  });
}

template void round_cells(float*, std::int64_t, ElementType);
template void round_cells(double*, std::int64_t, ElementType);

}  // namespace chunkrun
