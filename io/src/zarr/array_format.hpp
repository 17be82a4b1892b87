#pragma once

#include "dataset/chunk_filters.hpp"
#include "dataset/selection.hpp"
#include "zarr/json.hpp"

namespace chunkrun::zarr {

/// For each stored axis, the array's.
using AxisOrder = std::vector<std::size_t>;

struct Sharding {
  Sides sides;
  /// That of the index's axes.
  AxisOrder order;
  bool has_index_first = false;
  bool index_has_sum = true;
  bool index_is_swapped = false;
};

/// Where a chunk is stored.
struct ChunkPlace {
  /// From the array's folder.
  std::string key;
  /// Its entry in a shard's index.
  std::size_t entry = 0;
};

/// How an array of either version is stored.
struct ArrayFormat {
  enum class Text { none, bytes, utf32, utf8_of_any_length };

  int version = 3;
  Sides sides;
  /// What is encoded as one. In a shard, that is the inner chunk.
  Sides chunk;
  std::optional<Sharding> shard;
  /// Empty where an axis has no name.
  std::vector<std::string> dimensions;

  /// If it holds numbers. Booleans are bytes, and times are counts of `time_units`.
  std::optional<ElementType> type;
  std::string type_name;
  bool is_boolean = false;
  std::string time_units;
  Text text = Text::none;
  /// Of a number, or a string of fixed length.
  std::int64_t cell_bytes = 0;
  std::optional<std::uint64_t> fill;

  AxisOrder order;
  bool is_swapped = false;
  ChunkFilters filters;
  bool has_key_prefix = true;
  char separator = '/';
  /// What it has that keeps its cells from being read, such as "the codec 'zfpy'".
  std::string obstacle;

  std::int64_t chunk_bytes() const { return product_of({product_of(chunk), cell_bytes}); }
  bool is_transposed() const { return !std::ranges::is_sorted(order); }
  std::size_t chunks_in_shard() const;
  ChunkPlace place_of(const Sides& origin) const;
  /// Copies a chunk from the array's order of axes to the stored one, or back.
  void transpose(const std::byte* from, std::byte* to, bool to_stored) const;
};

/// From `.zarray` and `.zattrs`, or from `zarr.json` and its attributes. Throws ReadFailure.
ArrayFormat parse_array(const Json& document, const Json& attributes);

}  // namespace chunkrun::zarr
