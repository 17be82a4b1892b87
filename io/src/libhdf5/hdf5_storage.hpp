#pragma once

#include <optional>

#include "chunks/cell_file.hpp"
#include "libhdf5/hdf5_filters.hpp"

namespace chunkrun::hdf5 {

/// How a dataset's cells lie in its file, and the calls that fetch them. The caller holds a Lock.
/// Throws Failure.
class Storage {
 public:
  Storage(hid_t dataset, ElementType cell_type);

  /// Has libhdf5 read `selection` into the corner of an array with the sides `into`.
  void read(const Selection& selection, const Sides& into, std::byte* cells) const;

  /// The size in the file of the chunk that starts at `origin`, or 0 if it was never written.
  std::size_t stored_bytes(const Sides& origin) const;
  /// Reads that chunk as it is stored. Returns a set bit for each filter that was not applied.
  std::uint32_t read_stored(const Sides& origin, std::span<std::byte> bytes) const;
  /// Where it is in the file, if it was written. This searches all the chunks.
  std::optional<std::int64_t> address_of(const Sides& origin) const;
  bool has_reliable_addresses() const;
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
