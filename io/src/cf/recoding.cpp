#include "cf/recoding.hpp"

#include <fmt/format.h>

#include <array>
#include <chunkrun/core/cell_conversion.hpp>
#include <chunkrun/core/error.hpp>
#include <cmath>
#include <cstring>

namespace chunkrun {
namespace {

constexpr std::int64_t recoded_at_once = 1024;

bool is_unpacked(const CfDecoding& decoding) {
  return decoding.scale() == 1 && decoding.offset() == 0;
}

bool fits(StoreCounts counts) {
  return counts.too_low + counts.too_high == 0;
}

std::optional<std::uint64_t> bits_of_missing(const CfDecoding& decoding) {
  const ElementType type = decoding.meant_type();
  std::uint64_t bits = 0;
  for (const long double number : decoding.missing_numbers()) {
    if (!is_integer(type) && decoding.masks_default_fill()) break;
    if (is_integer(type) &&
        (number != std::floor(number) || number < -0x1p63L || number >= 0x1p64L))
      continue;
    const auto store = [&](auto exact) {
      return fits(store_cells(&exact, element_type_of<decltype(exact)>(), 1, &bits, type));
    };
    if (!is_integer(type) ? store(static_cast<double>(number))
        : number < 0      ? store(static_cast<std::int64_t>(number))
                          : store(static_cast<std::uint64_t>(number)))
      return bits;
  }
  if (is_integer(type)) return std::nullopt;
  const double nan = NAN;
  store_cells(&nan, ElementType::float64, 1, &bits, type);
  return bits;
}

}  // namespace

Recoding::Recoding(CfDecoding from, CfDecoding to, std::string label)
    : from_(std::move(from)),
      to_(std::move(to)),
      label_(std::move(label)),
      missing_(bits_of_missing(to_)) {}

void Recoding::refuse(double value, std::string_view reason) const {
  throw UsageError(fmt::format("{} cannot hold the value {}, {}.", label_, value, reason));
}

void Recoding::recode(const std::byte* numbers, std::int64_t count, std::byte* result) const {
  const std::int64_t from_bytes = size_of(from_.stored_type());
  if (changes_nothing()) return void(std::copy_n(numbers, count * from_bytes, result));
  for (std::int64_t done = 0; done < count; done += recoded_at_once) {
    recode_block(numbers + done * from_bytes, std::min(recoded_at_once, count - done),
                 result + done * size_of(to_.stored_type()));
  }
}

void Recoding::recode_block(const std::byte* numbers, std::int64_t count, std::byte* result) const {
  const ElementType type = to_.meant_type();
  const auto size = static_cast<std::size_t>(count);
  const auto width = static_cast<std::size_t>(size_of(type));
  // A double does not have every 64-bit integer, so those go straight from one type to the other.
  const bool is_long = is_integer(from_.meant_type()) && size_of(from_.meant_type()) == 8 &&
                       is_unpacked(from_) && is_unpacked(to_);
  std::array<double, recoded_at_once> values{};
  std::array<double, recoded_at_once> counts{};
  from_.decode(numbers, count, values.data());
  for (std::size_t i = 0; i < size; ++i) {
    if (!std::isnan(values[i]))
      counts[i] = is_unpacked(to_) ? values[i] : (values[i] - to_.offset()) / to_.scale();
  }
  const bool do_all_fit =
      !is_long && fits(store_cells(counts.data(), ElementType::float64, count, result, type));
  const bool may_round = is_integer(type) && is_unpacked(to_);
  for (std::size_t i = 0; i < size; ++i) {
    std::byte* const cell = result + i * width;
    if (std::isnan(values[i])) {
      if (!missing_) refuse(NAN, "since it has no _FillValue for missing cells");
      std::memcpy(cell, &*missing_, width);
    } else if (!do_all_fit &&
               !fits(is_long ? store_cells(numbers + i * 8, from_.meant_type(), 1, cell, type)
                             : store_cells(&counts[i], ElementType::float64, 1, cell, type))) {
      refuse(values[i], fmt::format("which is outside the range of its {}{}",
                                    is_unpacked(to_) ? "" : "packed ", name_of(type)));
    } else if (may_round && counts[i] != std::floor(counts[i])) {
      has_rounded_ = true;
    }
  }
  to_.decode(result, count, counts.data());
  for (std::size_t i = 0; i < size; ++i) {
    if (std::isnan(counts[i]) && !std::isnan(values[i]))
      refuse(values[i], "which would read as missing. Write it raw if it is a stored number");
  }
}

}  // namespace chunkrun
