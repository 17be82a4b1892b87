#pragma once

#include <chunkrun/core/element_type.hpp>

namespace chunkrun {

/// An IEEE 754 half-precision number.
struct Half {
  std::uint16_t bits;
};

/// Calls `work` with a cell of that type.
template <class Work>
auto with_cell_of(ElementType type, Work work) {
  switch (type) {
    case ElementType::int8: return work(std::int8_t{});
    case ElementType::uint8: return work(std::uint8_t{});
    case ElementType::int16: return work(std::int16_t{});
    case ElementType::uint16: return work(std::uint16_t{});
    case ElementType::int32: return work(std::int32_t{});
    case ElementType::uint32: return work(std::uint32_t{});
    case ElementType::int64: return work(std::int64_t{});
    case ElementType::uint64: return work(std::uint64_t{});
    case ElementType::float16: return work(Half{});
    case ElementType::float32: return work(float{});
    default: return work(double{});
  }
}

float float16_value(std::uint16_t bits);

/// Converts `count` cells to `Real`, which is float or double.
template <class Real>
void convert_cells(const void* cells, ElementType type, std::int64_t count, Real* result);

/// The same to a real type that is known only at run time, or to any that holds the cells.
void widen_cells(const void* cells, ElementType type, std::int64_t count, void* result,
                 ElementType wide);

/// Whether `wide` has every value of `narrow`.
bool holds_all_of(ElementType wide, ElementType narrow);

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

/// The bits of the cell of that type that holds `value`. Throws UsageError if an integer type has
/// no such value, or for float16.
std::uint64_t cell_bits(double value, ElementType type);

/// Gives every NaN the same bits, since devices differ in the sign and payload that they produce.
void canonicalise_nans(void* cells, ElementType type, std::int64_t count);

}  // namespace chunkrun
