#pragma once

#include <optional>

#include "chunks/cell_file.hpp"
#include "libhdf5/hdf5_addresses.hpp"
#include "libhdf5/hdf5_filters.hpp"

namespace chunkrun::hdf5 {

struct StoredChunk {
  Extent extent;
  /// A set bit for each filter that was not applied.
  std::uint32_t skipped = 0;
};

/// How a dataset's cells lie in its file, and the calls that fetch them. The caller holds a Lock.
/// Throws Failure.
class Storage {
 public:
  Storage(hid_t dataset, ElementType cell_type);

  /// Has libhdf5 read `selection` into the corner of an array with the sides `into`.
  void read(const Selection& selection, const Sides& into, std::byte* cells) const;

  /// The size in the file of the chunk that starts at `origin`, or 0 if it was never written.
  std::size_t stored_bytes(const Sides& origin) const;
  /// Where it is in the file, if it was written. It needs tells_addresses().
  std::optional<StoredChunk> find(const Sides& origin) const;
  /// Nothing if there are too many places for chunks to count quickly.
  std::optional<std::int64_t> written_chunks() const;
  /// Along each axis.
  Sides chunk_counts() const;
  /// As libhdf5 would hold one, in the file's type or the host's.
  std::int64_t chunk_bytes() const;

  /// Where contiguous cells start in the file, if they are in it.
  std::optional<std::int64_t> contiguous_address() const;
  /// Whether the dataset is contiguous and was never written.
  bool is_unallocated() const;

  /// Null if the file is not an ordinary one.
  std::unique_ptr<CellFile> open_cell_file() const;

  ElementType type;
  Sides sides;
  Sides chunk;
  ChunkFilters filters;
  bool is_plain = false;    ///< Cells are stored as `type`, in one byte order or the other.
  bool is_swapped = false;  ///< In the other.
  std::uint64_t fill = 0;   ///< The bits of unwritten cells, in the host's order.

 private:
  std::uint32_t skipped_in(const Sides& origin, std::uint32_t noted) const;

  Id dataset_;
  Id creation_;
  Id memory_type_;
  bool filters_partial_chunks_ = true;
};

/// Empty if the dataset has no chunks.
Sides chunk_of(hid_t dataset);

/// A dataspace with those sides, of which `selection` is selected.
Id space_of(const Sides& sides, const Selection& selection);

/// The fill value in a dataset's creation list, if its writer set one.
std::optional<std::uint64_t> fill_bits_of(hid_t creation, ElementType type);

}  // namespace chunkrun::hdf5
