#pragma once

#include <chunkrun/io/compression.hpp>
#include <filesystem>
#include <memory>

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
  /// What ChunkEncoder has done to each chunk.
  Compression compression;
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

  /// Throws UsageError if the format cannot hold a dataset with that metadata and so many axes.
  virtual void check(const std::string& path, const Metadata& metadata, std::size_t axes) const = 0;
  virtual std::unique_ptr<ArrayTarget> create(const ArrayLayout& layout) = 0;
  /// Writes the metadata, once every array is closed.
  virtual void finish(const OutputNames& names, const Attributes& file_attributes) = 0;
  virtual void commit() = 0;
};

}  // namespace chunkrun
