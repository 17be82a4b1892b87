#include "reductions/totals.hpp"

#include <bit>
#include <cmath>
#include <limits>
#include <vector>

namespace chunkrun::totals {
namespace {

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr std::uint64_t digit_mask = 0xffffffff;

// The size of a whole number, in 32-bit digits from the lowest.
using Digits = std::vector<std::uint64_t>;

struct Integer {
  Digits size;
  bool is_negative = false;
};

Integer integer_of(Words words) {
  Integer result{Digits(words.size() + 1)};
  std::vector<std::uint64_t> signed_digits(words.begin(), words.end());
  signed_digits.push_back(0);
  add_digits(signed_digits, result.size);
  result.is_negative = static_cast<std::int64_t>(result.size.back()) < 0;
  if (!result.is_negative) return result;
  for (std::uint64_t& digit : signed_digits) digit = 0 - digit;
  result.size.assign(signed_digits.size(), 0);
  add_digits(signed_digits, result.size);
  return result;
}

Digits product(const Digits& a, const Digits& b) {
  Digits result(a.size() + b.size());
  for (std::size_t i = 0; i < a.size(); ++i) {
    std::uint64_t carry = 0;
    for (std::size_t j = 0; j < b.size(); ++j) {
      carry += a[i] * b[j] + result[i + j];
      result[i + j] = carry & digit_mask;
      carry >>= 32;
    }
    result[i + b.size()] = carry;
  }
  return result;
}

// In units of the smallest denormal to the given power.
long double real_of(const Digits& digits, ElementType type, int power) {
  const int unit = type == ElementType::float32 ? -149 : -1074;
  long double value = 0;
  for (std::size_t i = 0; i < digits.size(); ++i) {
    value +=
        std::ldexp(static_cast<long double>(digits[i]), 32 * static_cast<int>(i) + unit * power);
  }
  return value;
}

bool has_infinity(Words sum) {
  return sum[1] + sum[2] > 0;
}

long double exact_sum(Words sum, ElementType type) {
  if (has_infinity(sum)) return (sum[1] > 0 ? infinity : 0) - (sum[2] > 0 ? infinity : 0);
  const Integer total = integer_of(sum.subspan(sum_counts));
  return (total.is_negative ? -1 : 1) * real_of(total.size, type, 1);
}

}  // namespace

std::size_t sum_words(ElementType type) {
  return sum_counts + (type == ElementType::float32 ? 11 : 68);
}

std::size_t square_words(ElementType type) {
  return type == ElementType::float32 ? 20 : 134;
}

double value_of_key(std::uint64_t key, ElementType type, bool rises) {
  if (key == 0) return not_a_number;
  const std::uint64_t sign = std::uint64_t{1} << (8 * size_of(type) - 1);
  const std::uint64_t rising = rises ? key : ~key;
  const std::uint64_t bits = (rising & sign) != 0 ? rising ^ sign : ~rising;
  return type == ElementType::float32 ? std::bit_cast<float>(static_cast<std::uint32_t>(bits))
                                      : std::bit_cast<double>(bits);
}

void add_digits(Words part, std::span<std::uint64_t> total) {
  std::int64_t carry = 0;
  for (std::size_t i = 0; i < total.size(); ++i) {
    carry += static_cast<std::int64_t>(total[i] + part[i]);
    total[i] =
        static_cast<std::uint64_t>(carry) & (i + 1 < total.size() ? digit_mask : ~std::uint64_t{0});
    carry >>= 32;
  }
}

void add_sum(Words part, std::span<std::uint64_t> total) {
  for (std::size_t i = 0; i < sum_counts; ++i) total[i] += part[i];
  add_digits(part.subspan(sum_counts), total.subspan(sum_counts));
}

double sum_of(Words sum, ElementType type) {
  return static_cast<double>(exact_sum(sum, type));
}

double mean_of(Words sum, ElementType type) {
  return static_cast<double>(exact_sum(sum, type) / static_cast<long double>(sum[0]));
}

long double norm_of(Words sum, Words squares, ElementType type) {
  return has_infinity(sum) ? infinity : std::sqrt(real_of(integer_of(squares).size, type, 2));
}

// The two terms of n x sum of squares - sum squared can agree in all of a float's bits.
double standard_deviation_of(Words sum, Words squares, ElementType type) {
  const std::uint64_t count = sum[0];
  if (count == 0 || has_infinity(sum)) return not_a_number;
  const Digits total = integer_of(sum.subspan(sum_counts)).size;
  Digits spread = product(integer_of(squares).size, {count & digit_mask, count >> 32});
  Digits taken = product(total, total);
  spread.resize(std::max(spread.size(), taken.size()));
  taken.resize(spread.size());
  for (std::uint64_t& digit : taken) digit = 0 - digit;
  add_digits(taken, spread);
  return static_cast<double>(std::sqrt(real_of(spread, type, 2)) / static_cast<long double>(count));
}

}  // namespace chunkrun::totals
