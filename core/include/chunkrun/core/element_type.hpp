#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <ranges>
#include <string_view>

namespace chunkrun {

/// How a cell is stored, in the host's byte order. Stencils compute in float32 or float64.
enum class ElementType {
  int8,
  uint8,
  int16,
  uint16,
  int32,
  uint32,
  int64,
  uint64,
  float16,
  float32,
  float64,
};

std::int64_t size_of(ElementType type);
std::string_view name_of(ElementType type);
bool is_integer(ElementType type);

/// A C++ type that is one of those. Plain `char` and `bool` are not.
template <class Number>
concept CellNumber = std::is_arithmetic_v<Number> && sizeof(Number) <= 8 &&
                     !std::same_as<Number, bool> && !std::same_as<Number, char>;

/// Such numbers side by side, in something that outlives the call: a vector, array or span.
template <class Cells>
concept CellRange = std::ranges::contiguous_range<Cells> && std::ranges::borrowed_range<Cells> &&
                    !std::is_array_v<std::remove_reference_t<Cells>> &&
                    CellNumber<std::ranges::range_value_t<Cells>>;

template <CellNumber Number>
constexpr ElementType element_type_of() {
  if (std::floating_point<Number>)
    return sizeof(Number) == 4 ? ElementType::float32 : ElementType::float64;
  // The integer types are listed by size, with the signed one first.
  return static_cast<ElementType>(2 * std::countr_zero(sizeof(Number)) +
                                  std::is_unsigned_v<Number>);
}

/// The inverse of name_of(). Throws UsageError, which lists the names.
ElementType parse_element_type(std::string_view name);

/// float64 for float64 and for 32- and 64-bit integers, which float32 cannot hold; else float32.
ElementType compute_type_for(ElementType stored);

/// Rounds floats or doubles in place to what `stored` holds. NaN stays, and integers have no -0.
template <class Real>
void round_cells(Real* cells, std::int64_t count, ElementType stored);

}  // namespace chunkrun
