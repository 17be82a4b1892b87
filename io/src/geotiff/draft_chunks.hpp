#pragma once

#include <chunkrun/io/atomic_file.hpp>
#include <map>
#include <mutex>

#include "dataset/output_target.hpp"
#include "files/bulk_writer.hpp"

/// Where a GeoTIFF's chunks wait until its bands, its nodata and their number are known.
namespace chunkrun {

/// An output's draft as a heap of chunks. Thread-safe. Calls throw IoError.
class ChunkHeap {
 public:
  /// One that `rests` holds nothing open between calls.
  ChunkHeap(AtomicFile& file, bool rests) : file_(file), rests_(rests) {}

  /// The offset of so many new bytes at the end.
  std::int64_t reserve(std::int64_t size);
  void write(std::int64_t offset, std::span<const std::byte> bytes);
  void read(std::int64_t offset, std::span<std::byte> bytes);

  /// Ends the writing. Reads are still possible.
  void settle();
  /// Moves the heap to a file that goes with the process, and leaves an empty draft. Returns a name
  /// by which that file can be opened, until release().
  std::string leave_draft();
  void release();

 private:
  Descriptor open_draft();

  AtomicFile& file_;
  bool rests_;
  std::mutex mutex_;
  std::optional<std::int64_t> end_;
  std::int64_t bytes_written_ = 0;
  std::shared_ptr<BulkWriter> writer_;
  std::shared_ptr<const Descriptor> reader_;
};

/// One array's chunks in a heap. Thread-safe.
class HeapedArray {
 public:
  /// `tile_offsets` is empty, or has a place for each chunk in row-major order.
  HeapedArray(ChunkHeap& heap, ArrayLayout layout, ChunkFilters filters,
              std::vector<std::int64_t> tile_offsets);

  const ArrayLayout& layout() const { return layout_; }
  void resize(const Sides& sides) { layout_.sides = sides; }
  /// Whether its chunks are the tiles of a TIFF that the heap starts with.
  bool is_laid_out() const { return !tile_offsets_.empty(); }

  void put(const Sides& origin, std::span<const std::byte> bytes);
  /// These two return false if the chunk was never put.
  bool get(const Sides& origin, std::vector<std::byte>& bytes);
  bool get_cells(const Sides& origin, std::vector<std::byte>& cells);
  bool has(const Sides& origin);

  /// A chunk of the background.
  std::vector<std::byte> background_cells() const;
  std::int64_t chunk_count() const;
  /// Gives each chunk's first cell, in row-major order.
  void for_each_chunk(const std::function<void(const Sides& origin)>& visit) const;

 private:
  struct Place {
    std::int64_t offset = 0;
    std::int64_t size = 0;
  };

  Sides chunk_counts() const;
  std::size_t number_of(const Sides& origin) const;
  Place place_of(const Sides& origin);

  ChunkHeap& heap_;
  ArrayLayout layout_;
  /// The chunks between neighbours along each axis, which growing does not change.
  Sides strides_;
  ChunkFilters filters_;
  std::vector<std::int64_t> tile_offsets_;
  std::mutex mutex_;
  /// By the first cell's place along the axes up to the growing one.
  std::map<Sides, std::vector<Place>> places_;
  std::size_t outer_axes_;
};

}  // namespace chunkrun
