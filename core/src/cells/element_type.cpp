#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <chunkrun/core/cell_conversion.hpp>
#include <chunkrun/core/element_type.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/core/vector_widths.hpp>
#include <cmath>
#include <cstring>
#include <limits>

namespace chunkrun {
namespace {

struct TypeFacts {
  std::string_view name;
  std::int64_t size;
};

// In the order of ElementType.
constexpr std::array<TypeFacts, 11> type_facts{{{"int8", 1},
                                                {"uint8", 1},
                                                {"int16", 2},
                                                {"uint16", 2},
                                                {"int32", 4},
                                                {"uint32", 4},
                                                {"int64", 8},
                                                {"uint64", 8},
                                                {"float16", 2},
                                                {"float32", 4},
                                                {"float64", 8}}};

template <class Number>
Number value_of(Number cell) {
  return cell;
}

float value_of(Half cell) {
  return float16_value(cell.bits);
}

template <class Real>
CHUNKRUN_FOR_EACH_WIDTH void replace_nans(Real* cells, std::int64_t count) {
  std::transform(cells, cells + count, cells, [](Real cell) {
    return std::isnan(cell) ? std::numeric_limits<Real>::quiet_NaN() : cell;
  });
}

}  // namespace

std::int64_t size_of(ElementType type) {
  return type_facts.at(static_cast<std::size_t>(type)).size;
}

std::string_view name_of(ElementType type) {
  return type_facts.at(static_cast<std::size_t>(type)).name;
}

bool is_integer(ElementType type) {
  return type < ElementType::float16;
}

ElementType parse_element_type(std::string_view name) {
  std::vector<std::string> names;
  for (const TypeFacts& facts : type_facts) {
    if (facts.name == name) return static_cast<ElementType>(names.size());
    names.emplace_back(facts.name);
  }
  throw UsageError(
      fmt::format("{} is not a type. Choose one of {}.", quote(name), fmt::join(names, ", ")));
}

ElementType compute_type_for(ElementType stored) {
  return stored == ElementType::float32 || size_of(stored) < 4 ? ElementType::float32
                                                               : ElementType::float64;
}

float float16_value(std::uint16_t bits) {
  const int exponent = (bits >> 10) & 0x1f;
  const int fraction = bits & 0x3ff;
  float magnitude = std::numeric_limits<float>::quiet_NaN();
  if (exponent == 0) {
    magnitude = std::ldexp(static_cast<float>(fraction), -24);
  } else if (exponent < 0x1f) {
    magnitude = std::ldexp(static_cast<float>(0x400 + fraction), exponent - 25);
  } else if (fraction == 0) {
    magnitude = std::numeric_limits<float>::infinity();
  }
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

template <class Real>
void convert_cells(const void* cells, ElementType type, std::int64_t count, Real* result) {
  with_cell_of(type, [&]<class Stored>(Stored) {
    const auto* stored = static_cast<const Stored*>(cells);
    std::transform(stored, stored + count, result,
                   [](Stored cell) { return static_cast<Real>(value_of(cell)); });
  });
}

template void convert_cells(const void*, ElementType, std::int64_t, float*);
template void convert_cells(const void*, ElementType, std::int64_t, double*);

void widen_cells(const void* cells, ElementType type, std::int64_t count, void* result,
                 ElementType wide) {
  if (wide == type) {
    std::memcpy(result, cells, static_cast<std::size_t>(count * size_of(type)));
  } else if (wide == ElementType::float32) {
    convert_cells(cells, type, count, static_cast<float*>(result));
  } else if (wide == ElementType::float64) {
    convert_cells(cells, type, count, static_cast<double*>(result));
  } else {
    store_cells(cells, type, count, result, wide);
  }
}

bool holds_all_of(ElementType wide, ElementType narrow) {
  const auto is_signed = [](ElementType type) { return static_cast<int>(type) % 2 == 0; };
  if (size_of(wide) <= size_of(narrow)) return wide == narrow;
  return !is_integer(wide) || (is_integer(narrow) && (is_signed(wide) || !is_signed(narrow)));
}

std::uint64_t cell_bits(double value, ElementType type) {
  if (type == ElementType::float64) return std::bit_cast<std::uint64_t>(value);
  if (type == ElementType::float32) return std::bit_cast<std::uint32_t>(static_cast<float>(value));
  std::uint64_t bits = 0;
  if (value >= 0 && value < 0x1p64) bits = static_cast<std::uint64_t>(value);
  if (value < 0 && value >= -0x1p63)
    bits = static_cast<std::uint64_t>(static_cast<std::int64_t>(value));
  double stored = 0;
  convert_cells(&bits, type, 1, &stored);
  if (stored != value)
    throw UsageError(fmt::format("a grid of {} cannot be filled with {}.", name_of(type), value));
  return bits;
}

void canonicalise_nans(void* cells, ElementType type, std::int64_t count) {
  if (type == ElementType::float32) replace_nans(static_cast<float*>(cells), count);
  if (type == ElementType::float64) replace_nans(static_cast<double*>(cells), count);
  if (type == ElementType::float16) {
    auto* halves = static_cast<std::uint16_t*>(cells);
    std::replace_if(
        halves, halves + count, [](std::uint16_t bits) { return (bits & 0x7fff) > 0x7c00; },
        std::uint16_t{0x7e00});
  }
}

}  // namespace chunkrun
