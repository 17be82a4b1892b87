#pragma once

#include <chunkrun/io/compression.hpp>
#include <chunkrun/io/output_file.hpp>
#include <filesystem>
#include <memory>

#include "dataset/chunk_filters.hpp"
#include "dataset/output_names.hpp"
#include "dataset/selection.hpp"

/// What a format implements to be written. Conversion, missing cells, compression and the naming of
/// dimensions are done before these are called. They throw IoError unless they say otherwise.
namespace chunkrun {

struct ArrayLayout {
  /// From the root, with a slash first.
  std::string path;
  ElementType type = ElementType::float32;
  Sides sides;
  Sides chunk;
  std::optional<std::size_t> growing_axis;
  /// The bits that cells must read as in a chunk that was never put.
  std::uint64_t background = 0;
  /// As it was asked for. The chunks have been through OutputTarget::filters_for() it.
  Compression compression;
};

struct BackgroundHints {
  /// Whether it would cost much to store every chunk.
  bool is_large = false;
  /// The bits that a sparse array is most likely to be full of, if there is any sign of one.
  std::optional<std::uint64_t> common;
  /// Those of a missing cell, unless they are chosen only after the last chunk.
  std::optional<std::uint64_t> missing;
};

/// One array of an output. Chunks are named by their first cell. Thread-safe.
class ArrayTarget {
 public:
  virtual ~ArrayTarget() = default;

  /// Changes the growing axis. It never cuts through a chunk.
  virtual void resize(const Sides& sides) = 0;
  /// A chunk may be put again.
  virtual void put_chunk(const Sides& origin, std::span<const std::byte> bytes) = 0;
  virtual void get_chunk(const Sides& origin, std::vector<std::byte>& bytes) = 0;
  /// An empty array that takes this one's path. This one can still be read until it is closed.
  virtual std::unique_ptr<ArrayTarget> replace(const ArrayLayout& layout) = 0;
  virtual void close() = 0;
};

/// A new output, which must be absent under its name until commit(). Thread-safe.
class OutputTarget {
 public:
  virtual ~OutputTarget() = default;

  /// Where it will be, with symbolic links followed, and where it is meanwhile.
  virtual const std::filesystem::path& path() const = 0;
  virtual const std::filesystem::path& draft_path() const = 0;

  /// Throws UsageError if the format cannot hold that dataset, beside those checked before it.
  virtual void check(const std::string& path, const OutputOptions& options) = 0;
  /// The shape of an array's chunks, if its cells come in such tiles. `usual` suits those.
  virtual Shape chunk_for(Shape /*grid*/, Shape /*tile*/, Shape usual) const { return usual; }
  /// What is to be done to each chunk before it is put.
  virtual ChunkFilters filters_for(ElementType type, Compression compression) const {
    return shuffled_filters(type, compression);
  }
  /// ArrayLayout::background, unless the format is content with any.
  virtual std::optional<std::uint64_t> background_for(const BackgroundHints& /*hints*/) const {
    return std::nullopt;
  }
  /// The sides of the blocks whose chunks one member of a team must put.
  virtual Sides block_for_one_rank(const ArrayLayout& layout) const { return layout.chunk; }
  virtual std::unique_ptr<ArrayTarget> create(const ArrayLayout& layout) = 0;
  /// Writes the metadata, once every array is closed.
  virtual void finish(const OutputNames& names, const Attributes& file_attributes) = 0;
  virtual void commit() = 0;
};

}  // namespace chunkrun
