#include "cf_decoding.hpp"

#include <algorithm>
#include <array>
#include <chunkrun/core/cell_conversion.hpp>
#include <chunkrun/io/attribute_values.hpp>
#include <cmath>
#include <cstring>

namespace chunkrun {
namespace {

ElementType unsigned_twin(ElementType type) {
  switch (type) {
    case ElementType::int8: return ElementType::uint8;
    case ElementType::int16: return ElementType::uint16;
    case ElementType::int32: return ElementType::uint32;
    case ElementType::int64: return ElementType::uint64;
    default: return type;
  }
}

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

CfDecoding::CfDecoding(const Attributes& attributes, ElementType stored)
    : stored_(stored),
      meant_(stored),
      scale_(number_in(attributes, "scale_factor")),
      offset_(number_in(attributes, "add_offset")) {
  const std::string is_unsigned = text_in(attributes, "_Unsigned");
  const bool is_marked_unsigned =
      (is_unsigned == "true" || is_unsigned == "True") && is_integer(stored);
  if (is_marked_unsigned) meant_ = unsigned_twin(stored);
  // These attributes are meant in the dataset's type, though writers often give them another.
  const auto as_stored = [&](long double number) -> long double {
    if (stored == ElementType::float64) return static_cast<double>(number);
    if (stored == ElementType::float32) return static_cast<float>(number);
    if (stored == ElementType::float16 && std::isnormal(number)) {
      const int last_bit = std::max(std::ilogb(number), -14) - 10;
      return std::ldexp(std::nearbyint(std::ldexp(number, -last_bit)), last_bit);
    }
    return is_marked_unsigned && number < 0
               ? number + std::ldexp(1.0L, static_cast<int>(8 * size_of(stored)))
               : number;
  };
  for (const char* name : {"_FillValue", "missing_value"}) {
    for (const long double number : numbers_in(attributes, name)) {
      if (!std::isnan(number)) missing_.push_back(as_stored(number));
    }
  }
  std::vector<long double> range = numbers_in(attributes, "valid_range");
  if (range.size() != 2) {
    range = {number_in(attributes, "valid_min").value_or(lowest_valid_),
             number_in(attributes, "valid_max").value_or(highest_valid_)};
  }
  if (!std::isnan(range[0])) lowest_valid_ = as_stored(range[0]);
  if (!std::isnan(range[1])) highest_valid_ = as_stored(range[1]);
}

bool CfDecoding::changes_values() const {
  return meant_ != stored_ || !missing_.empty() || std::isfinite(lowest_valid_) ||
         std::isfinite(highest_valid_) || scale_ || offset_;
}

void CfDecoding::erase_from(Attributes& attributes) {
  erase_attributes(attributes, {"_FillValue", "missing_value", "valid_range", "valid_min",
                                "valid_max", "scale_factor", "add_offset", "_Unsigned"});
}

// Each rule is a simple loop over a block that stays in the cache, which the compiler vectorises.
template <class Number, class Real>
void CfDecoding::decode_as(const std::byte* stored, std::int64_t count, Real* values) const {
  const auto missing = missing_ranges<Number>(missing_, lowest_valid_, highest_valid_);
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
