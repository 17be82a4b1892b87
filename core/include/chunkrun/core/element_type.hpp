#pragma once

#include <cstdint>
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

/// The inverse of name_of(). Throws UsageError, which lists the names.
ElementType parse_element_type(std::string_view name);

/// float64 for float64 and for 32- and 64-bit integers, which float32 cannot hold; else float32.
ElementType compute_type_for(ElementType stored);

/// The value of an IEEE 754 half-precision number.
float float16_value(std::uint16_t bits);

/// Converts `count` cells to `Real`, which is float or double.
template <class Real>
void convert_cells(const void* cells, ElementType type, std::int64_t count, Real* result);

/// The cells that store_cells() could not store as they were.
struct StoreCounts {
  std::int64_t too_low = 0;
  std::int64_t too_high = 0;
  std::int64_t nans = 0;  ///< Counted for integer types only.
};

/// Converts `count` cells to any type, rounding half to even. An integer type saturates, and takes
/// `nan_bits` for NaN. A real type overflows to infinity.
StoreCounts store_cells(const void* cells, ElementType type, std::int64_t count, void* result,
                        ElementType stored, std::uint64_t nan_bits = 0);

/// Rounds floats or doubles in place to what `stored` holds. NaN stays, and integers have no -0.
template <class Real>
void round_cells(Real* cells, std::int64_t count, ElementType stored);

/// The bits of the cell of that type that holds `value`. Throws UsageError if an integer type has
/// no such value, or for float16.
std::uint64_t cell_bits(double value, ElementType type);

/// Gives every NaN the same bits, since devices differ in the sign and payload that they produce.
void canonicalise_nans(void* cells, ElementType type, std::int64_t count);

}  // namespace chunkrun
