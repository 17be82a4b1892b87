#include "output/chosen_fill.hpp"

#include <fmt/format.h>

#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/io/attribute_values.hpp>
#include <cmath>
#include <cstring>

namespace chunkrun {
namespace {

long double value_of(std::uint64_t bits, ElementType type) {
  return number_at(reinterpret_cast<const std::byte*>(&bits), type);
}

// The next value further from 0, or nearer if the type ends there.
std::uint64_t neighbour_of(std::uint64_t bits, ElementType type) {
  const long double value = value_of(bits, type);
  const std::uint64_t outwards = is_integer(type) && value < 0 ? bits - 1 : bits + 1;
  const long double next = value_of(outwards, type);
  const bool goes_on =
      std::isfinite(next) && std::abs(next) > std::abs(value) && (next < 0) == (value < 0);
  return goes_on ? outwards : 2 * bits - outwards;
}

template <class Cell>
bool is_nan(Cell cell) {
  if constexpr (std::is_same_v<Cell, Half>) {
    return std::isnan(float16_value(cell.bits));
  } else {
    return std::isnan(cell);
  }
}

}  // namespace

std::uint64_t nodata_bits(long double nodata, ElementType type, const std::string& dataset) {
  std::uint64_t bits = 0;
  if (!is_integer(type)) {
    const auto real = static_cast<double>(nodata);
    store_cells(&real, ElementType::float64, 1, &bits, type);
    if (std::isnan(nodata) || std::isfinite(value_of(bits, type))) return bits;
  } else if (nodata >= -0x1p63L && nodata < 0x1p64L) {
    bits = nodata < 0 ? static_cast<std::uint64_t>(static_cast<std::int64_t>(nodata))
                      : static_cast<std::uint64_t>(nodata);
    bits &= ~std::uint64_t{0} >> (64 - 8 * size_of(type));
    if (value_of(bits, type) == nodata) return bits;
  }
  throw UsageError(
      fmt::format("{} is {}, which cannot hold a nodata of {}. Choose another nodata or type.",
                  quote(dataset), name_of(type), nodata));
}

NodataCounts store_with_nodata(const void* cells, ElementType type, std::int64_t count,
                               void* result, ElementType stored, std::uint64_t nodata) {
  NodataCounts counts{store_cells(cells, type, count, result, stored, nodata)};
  const std::uint64_t neighbour = neighbour_of(nodata, stored);
  // Readers take -0 for 0.
  const std::uint64_t sign = std::uint64_t{1} << (8 * size_of(stored) - 1);
  const std::uint64_t compared =
      !is_integer(stored) && value_of(nodata, stored) == 0 ? ~sign : ~std::uint64_t{0};
  with_cell_of(type, [&]<class Given>(Given) {
    with_cell_of(stored, [&]<class Stored>(Stored) {
      for (std::int64_t i = 0; i < count; ++i) {
        void* const cell = static_cast<Stored*>(result) + i;
        std::uint64_t bits = 0;
        std::memcpy(&bits, cell, sizeof(Stored));
        if (is_nan(static_cast<const Given*>(cells)[i])) {
          std::memcpy(cell, &nodata, sizeof(Stored));
        } else if (((bits ^ nodata) & compared) == 0) {
          std::memcpy(cell, &neighbour, sizeof(Stored));
          ++counts.moved;
        }
      }
    });
  });
  return counts;
}

}  // namespace chunkrun
