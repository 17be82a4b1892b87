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

/// Rounds floats or doubles in place to what `stored` holds. NaN stays, and integers have no -0.
template <class Real>
void round_cells(Real* cells, std::int64_t count, ElementType stored);

}  // namespace chunkrun
