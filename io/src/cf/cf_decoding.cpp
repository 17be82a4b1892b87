#include "cf/cf_decoding.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chunkrun/core/cell_conversion.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/io/attribute_values.hpp>
#include <cmath>

namespace chunkrun {
namespace {

constexpr std::array<std::pair<ElementType, ElementType>, 4> signed_and_unsigned{
    {{ElementType::int8, ElementType::uint8},
     {ElementType::int16, ElementType::uint16},
     {ElementType::int32, ElementType::uint32},
     {ElementType::int64, ElementType::uint64}}};

ElementType twin_of(ElementType type, bool is_unsigned) {
  for (const auto& [with_sign, without] : signed_and_unsigned) {
    if (type == with_sign || type == without) return is_unsigned ? without : with_sign;
  }
  return type;
}

long double count_of_values(ElementType integer) {
  return std::ldexp(1.0L, static_cast<int>(8 * size_of(integer)));
}

bool has_integers(const Attributes& attributes, std::string_view name) {
  const std::optional<ElementType> type = type_in(attributes, name);
  return type && is_integer(*type);
}

}  // namespace

std::optional<std::uint64_t> default_fill_bits(ElementType type) {
  switch (type) {
    case ElementType::int16: return 0x8001;
    case ElementType::uint16: return 0xffff;
    case ElementType::int32: return 0x8000'0001;
    case ElementType::uint32: return 0xffff'ffff;
    case ElementType::int64: return 0x8000'0000'0000'0002;
    case ElementType::uint64: return 0xffff'ffff'ffff'fffe;
    case ElementType::float32:
    case ElementType::float64: return cell_bits(0x1.ep122, type);
    default: return std::nullopt;
  }
}

CfDecoding::CfDecoding(const Attributes& attributes, ElementType stored, bool has_default_fill)
    : stored_(stored),
      meant_(stored),
      scale_(packing_of(attributes, "scale_factor")),
      offset_(packing_of(attributes, "add_offset")) {
  if (scale_ == 0.0) doubts_.emplace_back("a scale_factor of 0, which gives every cell one value");
  const ValidRange range = declared_range(attributes);
  settle_sign(attributes, range);
  settle_range(attributes, range);
  for (const char* name : {"_FillValue", "missing_value"}) {
    for (const long double number : numbers_of(attributes, name, 0)) add_missing(name, number);
  }
  const std::optional<std::uint64_t> bits = default_fill_bits(stored);
  if (!has_default_fill || !bits || meant_ != stored_ || has_attribute(attributes, "_FillValue"))
    return;
  const long double fill = number_at(reinterpret_cast<const std::byte*>(&*bits), stored);
  masks_default_fill_ = !is_missing(fill);
  if (masks_default_fill_) missing_.push_back(fill);
}

// Any count will do if `wanted_count` is 0. Repeats of a single number count as one.
std::vector<long double> CfDecoding::numbers_of(const Attributes& attributes, const char* name,
                                                std::size_t wanted_count) {
  if (!has_attribute(attributes, name)) return {};
  std::vector<long double> numbers = written_numbers_in(attributes, name);
  if (wanted_count == 1) numbers.erase(std::unique(numbers.begin(), numbers.end()), numbers.end());
  if (!numbers.empty() && (wanted_count == 0 || numbers.size() == wanted_count)) return numbers;
  doubts_.push_back(fmt::format("an attribute {} that is not {}, and so is ignored", name,
                                wanted_count == 2 ? "two numbers" : "a number"));
  return {};
}

std::optional<double> CfDecoding::packing_of(const Attributes& attributes, const char* name) {
  const std::vector<long double> numbers = numbers_of(attributes, name, 1);
  if (numbers.empty()) return std::nullopt;
  if (!std::isfinite(numbers.front()))
    doubts_.push_back(fmt::format("an attribute {} that is not finite", name));
  return static_cast<double>(numbers.front());
}

CfDecoding::ValidRange CfDecoding::declared_range(const Attributes& attributes) {
  ValidRange range;
  const auto take = [](long double& end, const std::vector<long double>& numbers,
                       std::size_t index) {
    if (!numbers.empty() && !std::isnan(numbers[index])) end = numbers[index];
  };
  const std::vector<long double> both = numbers_of(attributes, "valid_range", 2);
  take(range.low, both.empty() ? numbers_of(attributes, "valid_min", 1) : both, 0);
  take(range.high, both.empty() ? numbers_of(attributes, "valid_max", 1) : both,
       both.empty() ? 0 : 1);
  return range;
}

void CfDecoding::settle_sign(const Attributes& attributes, ValidRange range) {
  if (!is_integer(stored_)) return;
  if (has_attribute(attributes, "_Unsigned")) {
    const std::string word = lower_case(trimmed(text_in(attributes, "_Unsigned")));
    const std::vector<long double> flag = written_numbers_in(attributes, "_Unsigned");
    if (word == "true" || word == "false" || flag.size() == 1) {
      meant_ = twin_of(stored_, word == "true" || (flag.size() == 1 && flag.front() != 0));
    } else {
      doubts_.emplace_back("an _Unsigned that is neither true nor false, and so is ignored");
    }
    return;
  }
  // NetCDF's guide has a byte's range, in a wider type, say that the byte is unsigned.
  const bool is_past_sign = range.high > range_of_type().high &&
                            range.high < count_of_values(stored_) &&
                            !(std::isfinite(range.low) && range.low < 0);
  const bool is_of_counts = has_integers(attributes, "valid_range") ||
                            has_integers(attributes, "valid_max") || (!scale_ && !offset_);
  if (!is_past_sign || !is_of_counts) return;
  if (stored_ == ElementType::int8) {
    meant_ = ElementType::uint8;
  } else {
    doubts_.push_back(
        fmt::format("a valid range up to {:.0f}, which suggests unsigned cells, but no _Unsigned, "
                    "so they are taken as {}",
                    static_cast<double>(range.high), name_of(stored_)));
  }
}

void CfDecoding::settle_range(const Attributes& attributes, ValidRange range) {
  const bool is_bounded = std::isfinite(range.low) || std::isfinite(range.high);
  const bool is_packed =
      is_integer(stored_) && (scale() != 1 || offset() != 0) && std::isnormal(scale());
  const auto has_reals = [&](const char* name) {
    return has_attribute(attributes, name) && !has_integers(attributes, name);
  };
  // CF wants the range in the stored type. Writers who give it as reals mostly mean the values.
  if (is_bounded && is_packed &&
      (has_reals("valid_range") || has_reals("valid_min") || has_reals("valid_max"))) {
    const ValidRange all = range_of_type();
    ValidRange counts{(range.low - offset()) / scale(), (range.high - offset()) / scale()};
    if (scale() < 0) std::swap(counts.low, counts.high);
    const auto is_count = [&](long double end) {
      return std::isinf(end) || (end == std::floor(end) && end >= all.low && end <= all.high);
    };
    const auto is_far = [&](long double end) {
      return std::isfinite(end) && std::abs(end) > 8 * count_of_values(stored_);
    };
    // A range that would use only a few hundred of the 16-bit numbers, such as 150 to 400 kelvins,
    // is of unpacked values.
    const auto is_many = [](long double end) {
      return std::isfinite(end) && std::abs(end) >= 2048;
    };
    const bool is_of_counts =
        is_count(range.low) && is_count(range.high) &&
        (is_far(counts.low) || is_far(counts.high) || is_many(range.low) || is_many(range.high));
    doubts_.push_back(fmt::format(
        "packed cells, but a valid range that is not in their type. It is taken to be of the {}",
        is_of_counts ? "stored numbers" : "unpacked values"));
    if (!is_of_counts) {
      valid_ = {counts.low - 0.5L, counts.high + 0.5L};
      return;
    }
  }
  // Signed attributes of unsigned cells, as in a range of 0 to -1 for bytes, stand for their bits.
  const bool has_bits = meant_ == twin_of(meant_, true) && is_integer(meant_) && range.high < 0;
  if (std::isfinite(range.low)) valid_.low = as_stored(range.low);
  if (std::isfinite(range.high))
    valid_.high = has_bits ? range.high + count_of_values(meant_) : as_stored(range.high);
  if (valid_.low <= valid_.high) return;
  doubts_.emplace_back("a valid range that holds no number, and so is ignored");
  valid_ = {};
}

void CfDecoding::add_missing(const char* name, long double number) {
  if (std::isnan(number)) return;
  const long double stored = missing_.emplace_back(as_stored(number));
  if (!is_integer(meant_)) return;
  const ValidRange all = range_of_type();
  const auto is_count = [&](long double count, long double slack) {
    return std::abs(count - std::round(count)) <= slack && count >= all.low - slack &&
           count <= all.high + slack;
  };
  // One that no cell can have is harmless, unless it could stand for one that they can.
  if (is_count(stored, 0)) return;
  const long double bits = stored + (stored < 0 ? 1 : -1) * count_of_values(meant_);
  const long double packed = (stored - offset()) / scale();
  if ((is_count(bits, 0) && !is_missing(bits)) ||
      (is_count(packed, 0.01L) && !is_missing(std::round(packed)))) {
    doubts_.push_back(fmt::format("a {} of {}, which {} cannot hold, so that it marks no cell",
                                  name, static_cast<double>(number), name_of(meant_)));
  }
}

// These attributes are meant in the dataset's type, though writers often give them another.
long double CfDecoding::as_stored(long double number) const {
  if (stored_ == ElementType::float64) return static_cast<double>(number);
  if (stored_ == ElementType::float32) return static_cast<float>(number);
  if (stored_ == ElementType::float16 && std::isnormal(number)) {
    const int last_bit = std::max(std::ilogb(number), -14) - 10;
    return std::ldexp(std::nearbyint(std::ldexp(number, -last_bit)), last_bit);
  }
  if (meant_ == stored_) return number;
  const ValidRange all = range_of_type();
  return number + (number < all.low                   ? 1
                   : number > all.high && all.low < 0 ? -1
                                                      : 0) *
                      count_of_values(meant_);
}

CfDecoding::ValidRange CfDecoding::range_of_type() const {
  const long double low = meant_ == twin_of(meant_, true) ? 0 : -count_of_values(meant_) / 2;
  return {low, low + count_of_values(meant_) - 1};
}

bool CfDecoding::could_store(long double number) const {
  return is_integer(meant_) && number == std::round(number) && number >= range_of_type().low &&
         number <= range_of_type().high;
}

bool CfDecoding::is_declared() const {
  return meant_ != stored_ || missing_.size() > (masks_default_fill_ ? 1 : 0) ||
         std::isfinite(valid_.low) || std::isfinite(valid_.high) || scale_ || offset_;
}

bool CfDecoding::is_missing(long double stored) const {
  stored = as_stored(stored);
  return stored < valid_.low || stored > valid_.high ||
         std::find(missing_.begin(), missing_.end(), stored) != missing_.end();
}

bool CfDecoding::covers(const CfDecoding& other) const {
  return meant_ == other.meant_ && scale() == other.scale() && offset() == other.offset() &&
         std::all_of(other.missing_.begin(), other.missing_.end(),
                     [&](long double fill) { return is_missing(fill); });
}

bool CfDecoding::is_same_as(const CfDecoding& other) const {
  return stored_ == other.stored_ && covers(other) && other.covers(*this) &&
         valid_.low == other.valid_.low && valid_.high == other.valid_.high;
}

bool CfDecoding::merges_counts_in_float32() const {
  if (!is_integer(stored_) || !std::isnormal(scale())) return false;
  const ValidRange all = range_of_type();
  long double largest = 0;
  for (const long double count : {std::max(all.low, valid_.low), std::min(all.high, valid_.high)})
    largest = std::max(largest, std::abs(count * scale() + offset()));
  return std::isnormal(largest) && std::abs(scale()) < std::ldexp(1.0L, std::ilogb(largest) - 23);
}

void CfDecoding::erase_from(Attributes& attributes) {
  std::erase_if(attributes, [](const Attribute& attribute) {
    return contains(cf_encoding_names, attribute.name);
  });
}

}  // namespace chunkrun
