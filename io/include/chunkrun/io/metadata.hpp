#pragma once

#include <chunkrun/core/element_type.hpp>
#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

/// What a file says about a dataset beside its cells, in NetCDF's terms.
namespace chunkrun {

struct Numbers {
  ElementType type = ElementType::float64;
  std::vector<std::byte> bytes;  ///< In the host's order.
};

struct Attribute {
  std::string name;
  std::variant<std::string, std::vector<std::string>, Numbers> value;
};

using Attributes = std::vector<Attribute>;

struct Dimension {
  std::string name;  ///< Empty if the file gives it none.
  std::int64_t size = 0;
};

/// A variable that goes with a dataset: a coordinate, its bounds, or a grid mapping. One with a
/// single dimension of its own name is that dimension's coordinate.
struct Companion {
  std::string name;
  std::vector<Dimension> dimensions;  ///< None for a scalar.
  ElementType type = ElementType::float64;
  Attributes attributes;
  /// Fills `cells` with the stored numbers at `count` places along the first dimension from
  /// `first`, so that a large one need not be held whole. A scalar has one place.
  std::function<void(std::int64_t first, std::int64_t count, void* cells)> read;
  /// Set for a coordinate of strings, which has at most one dimension, and no `type` or `read`.
  std::optional<std::vector<std::string>> texts;
};

struct Metadata {
  /// One for each of the dataset's axes. The last two are the grid's.
  std::vector<Dimension> dimensions;
  Attributes attributes;
  std::vector<Companion> companions;
  Attributes file_attributes;
  /// The names of coordinates that could not be carried along.
  std::vector<std::string> left_out;
};

Attribute number_attribute(std::string name, double value);
/// Empty if the attribute is absent or is not text.
std::string text_in(const Attributes& attributes, std::string_view name);
/// Empty if the attribute is absent or is not numbers. A long double holds any int64 exactly.
std::vector<long double> numbers_in(const Attributes& attributes, std::string_view name);

/// Appends a dimension that has those values as its coordinate.
void add_axis(Metadata& metadata, const std::string& name, std::vector<double> values,
              Attributes attributes = {});
/// All of a companion's numbers in row-major order, unpacked, and with NaN where they are missing.
std::vector<double> values_of(const Companion& companion);

}  // namespace chunkrun
