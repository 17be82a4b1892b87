#include <algorithm>
#include <array>
#include <chunkrun/core/cell_conversion.hpp>
#include <cmath>
#include <cstring>

#include "cf/cf_decoding.hpp"

namespace chunkrun {
namespace {

// Ranges of stored numbers that are missing. Cells are tested in their own type, so that rounding
// cannot make a value look like the fill.
template <class Number>
std::vector<std::pair<Number, Number>> missing_ranges(std::vector<long double> missing,
                                                      long double lowest, long double highest) {
  using Limits = std::numeric_limits<Number>;
  const Number least = Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
  const Number most = Limits::has_infinity ? Limits::infinity() : Limits::max();
  std::vector<std::pair<Number, Number>> ranges;
  const auto add = [&](long double first, long double last) {
    first = std::max<long double>(Limits::is_integer ? std::ceil(first) : first, least);
    last = std::min<long double>(Limits::is_integer ? std::floor(last) : last, most);
    if (first <= last) ranges.emplace_back(static_cast<Number>(first), static_cast<Number>(last));
  };
  std::sort(missing.begin(), missing.end());
  missing.erase(std::unique(missing.begin(), missing.end()), missing.end());
  for (const long double number : missing) add(number, number);
  if constexpr (Limits::is_integer) {
    add(least, std::ceil(lowest) - 1);
    add(std::floor(highest) + 1, most);
  } else {
    if (lowest > least) add(least, std::nextafter(static_cast<Number>(lowest), least));
    if (highest < most) add(std::nextafter(static_cast<Number>(highest), most), most);
  }
  return ranges;
}

}  // namespace

// Each rule is a simple loop over a block that stays in the cache, which the compiler vectorises.
template <class Number, class Real>
void CfDecoding::decode_as(const std::byte* stored, std::int64_t count, Real* values) const {
  const auto missing = missing_ranges<Number>(missing_, valid_.low, valid_.high);
  const auto scale = static_cast<Real>(scale_.value_or(1));
  // Adding 0 would turn -0 into 0.
  const auto offset = static_cast<Real>(offset_.value_or(-0.0));
  std::array<Number, 1024> numbers{};
  for (std::int64_t done = 0; done < count; done += std::ssize(numbers)) {
    const auto part = static_cast<std::size_t>(std::min(std::ssize(numbers), count - done));
    const std::byte* from = stored + done * size_of(stored_);
    if (stored_ != ElementType::float16) {
      std::memcpy(numbers.data(), from, part * sizeof(Number));
    } else if constexpr (std::is_same_v<Number, float>) {
      convert_cells(from, stored_, static_cast<std::int64_t>(part), numbers.data());
    }
    Real* block = values + done;
    for (std::size_t i = 0; i < part; ++i)
      block[i] = static_cast<Real>(numbers[i]) * scale + offset;
    for (const auto& range : missing) {
      const auto [first, last] = range;
      for (std::size_t i = 0; i < part; ++i) {
        const Real value = block[i];
        const bool is_missing = (numbers[i] >= first) & (numbers[i] <= last);
        block[i] = is_missing ? std::numeric_limits<Real>::quiet_NaN() : value;
      }
    }
  }
}

template <class Real>
void CfDecoding::decode(const void* stored, std::int64_t count, Real* values) const {
  const auto* bytes = static_cast<const std::byte*>(stored);
  with_cell_of(meant_, [&]<class Stored>(Stored) {
    decode_as<std::conditional_t<std::is_same_v<Stored, Half>, float, Stored>>(bytes, count,
                                                                               values);
  });
}

template void CfDecoding::decode(const void*, std::int64_t, float*) const;
template void CfDecoding::decode(const void*, std::int64_t, double*) const;

}  // namespace chunkrun
