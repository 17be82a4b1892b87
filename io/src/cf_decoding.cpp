#include "cf_decoding.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>

#include "hdf5_open.hpp"

namespace chunkrun {
namespace {

using hdf5::check;
using hdf5::Id;

Id open_attribute(hid_t dataset, const char* name) {
  return check(H5Aexists(dataset, name)) > 0 ? Id(H5Aopen(dataset, name, H5P_DEFAULT)) : Id();
}

std::size_t value_count(const Id& attribute) {
  return static_cast<std::size_t>(
      check(H5Sget_simple_extent_npoints(Id(H5Aget_space(attribute.get())).get())));
}

// Empty if the attribute is absent or does not hold numbers.
std::vector<double> numbers_in(hid_t dataset, const char* name) {
  const Id attribute = open_attribute(dataset, name);
  if (!attribute || !hdf5::element_type_of(Id(H5Aget_type(attribute.get())).get())) return {};
  std::vector<double> numbers(value_count(attribute));
  if (!numbers.empty()) check(H5Aread(attribute.get(), H5T_NATIVE_DOUBLE, numbers.data()));
  return numbers;
}

std::optional<double> number_in(hid_t dataset, const char* name) {
  const std::vector<double> numbers = numbers_in(dataset, name);
  return numbers.empty() ? std::nullopt : std::optional(numbers.front());
}

std::string text_in(hid_t dataset, const char* name) {
  const Id attribute = open_attribute(dataset, name);
  if (!attribute) return {};
  const Id type(H5Aget_type(attribute.get()));
  if (H5Tget_class(type.get()) != H5T_STRING || value_count(attribute) != 1) return {};
  if (check(H5Tis_variable_str(type.get())) > 0) {
    char* characters = nullptr;
    check(H5Aread(attribute.get(), type.get(), static_cast<void*>(&characters)));
    const std::unique_ptr<char, herr_t (*)(void*)> owned(characters, H5free_memory);
    return owned ? owned.get() : "";
  }
  std::string text(H5Tget_size(type.get()), '\0');
  check(H5Aread(attribute.get(), type.get(), text.data()));
  return text.substr(0, text.find('\0'));
}

ElementType unsigned_twin(ElementType type) {
  switch (type) {
    case ElementType::int8: return ElementType::uint8;
    case ElementType::int16: return ElementType::uint16;
    case ElementType::int32: return ElementType::uint32;
    case ElementType::int64: return ElementType::uint64;
    default: return type;
  }
}

}  // namespace

CfDecoding::CfDecoding(hid_t dataset, ElementType stored)
    : stored_(stored),
      meant_(stored),
      scale_(number_in(dataset, "scale_factor")),
      offset_(number_in(dataset, "add_offset")) {
  const std::string is_unsigned = text_in(dataset, "_Unsigned");
  const bool is_marked_unsigned =
      (is_unsigned == "true" || is_unsigned == "True") && stored < ElementType::float16;
  if (is_marked_unsigned) meant_ = unsigned_twin(stored);
  // These attributes are meant in the dataset's type, though writers often give them another.
  const auto as_stored = [&](double number) -> double {
    if (stored == ElementType::float32) return static_cast<float>(number);
    if (stored == ElementType::float16 && std::isnormal(number)) {
      const int last_bit = std::max(std::ilogb(number), -14) - 10;
      return std::ldexp(std::nearbyint(std::ldexp(number, -last_bit)), last_bit);
    }
    return is_marked_unsigned && number < 0
               ? number + std::ldexp(1.0, static_cast<int>(8 * size_of(stored)))
               : number;
  };
  for (const char* name : {"_FillValue", "missing_value"}) {
    for (const double number : numbers_in(dataset, name)) {
      if (!std::isnan(number)) missing_.push_back(as_stored(number));
    }
  }
  if (const std::vector<double> range = numbers_in(dataset, "valid_range"); range.size() == 2) {
    lowest_valid_ = as_stored(range[0]);
    highest_valid_ = as_stored(range[1]);
  } else {
    lowest_valid_ = as_stored(number_in(dataset, "valid_min").value_or(lowest_valid_));
    highest_valid_ = as_stored(number_in(dataset, "valid_max").value_or(highest_valid_));
  }
}

bool CfDecoding::changes_values() const {
  return meant_ != stored_ || !missing_.empty() || std::isfinite(lowest_valid_) ||
         std::isfinite(highest_valid_) || scale_ || offset_;
}

template <class Real>
void CfDecoding::decode(const void* stored, std::int64_t count, Real* values) const {
  convert_cells(stored, meant_, count, values);
  if (!changes_values()) return;
  // Cells are tested in float64, so that rounding cannot make a value look like the fill.
  std::array<double, 1024> exact{};
  for (std::int64_t first = 0; first < count; first += std::ssize(exact)) {
    const std::int64_t part = std::min(std::ssize(exact), count - first);
    convert_cells(static_cast<const std::byte*>(stored) + first * size_of(meant_), meant_, part,
                  exact.data());
    std::transform(exact.begin(), exact.begin() + part, values + first, values + first,
                   [&](double number, Real value) {
                     if (number < lowest_valid_ || number > highest_valid_ ||
                         std::find(missing_.begin(), missing_.end(), number) != missing_.end()) {
                       return std::numeric_limits<Real>::quiet_NaN();
                     }
                     if (scale_) value *= static_cast<Real>(*scale_);
                     return offset_ ? value + static_cast<Real>(*offset_) : value;
                   });
  }
}

template void CfDecoding::decode(const void*, std::int64_t, float*) const;
template void CfDecoding::decode(const void*, std::int64_t, double*) const;

}  // namespace chunkrun
