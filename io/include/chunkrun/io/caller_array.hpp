#pragma once

#include <chunkrun/core/element_type.hpp>
#include <chunkrun/core/slice.hpp>
#include <chunkrun/io/metadata.hpp>
#include <filesystem>
#include <functional>
#include <optional>
#include <vector>

namespace chunkrun {

/// An array of the caller's with any number of axes, which is read or written a block at a time.
/// Its last two axes are the grid.
struct CallerArray {
  /// One range for each axis. Steps are positive, and are 1 in a write.
  using Block = std::vector<AxisRange>;

  std::vector<std::int64_t> sides;
  ElementType type = ElementType::float32;
  /// Set if it is kept in chunks that are costly to visit. Reads are then of whole chunks, cached
  /// within the host's budget, and no two writes are in one chunk at once.
  std::vector<std::int64_t> chunk;
  /// Cells are in row-major order without gaps. Several threads may call these at once.
  std::function<void(const Block& block, void* cells)> read;
  std::function<void(const Block& block, const void* cells)> write;
  /// Told the final length of OutputLayout::growing_axis. It may be empty.
  std::function<void(std::int64_t length)> truncate;
  /// For an output that has a way of its own to mark missing cells, in place of the job's.
  std::optional<long double> nodata;
  /// The files or folders that hold it, so that a job refuses an output that would change an input.
  std::vector<std::filesystem::path> files;
};

/// An array in memory, whose neighbours along each axis are `strides` bytes apart. Those may be
/// negative or 0, and cells need not be aligned. Throws UsageError.
CallerArray array_at(void* first, ElementType type, std::vector<std::int64_t> sides,
                     std::vector<std::int64_t> strides);
/// The same, to be read only.
CallerArray array_at(const void* first, ElementType type, std::vector<std::int64_t> sides,
                     std::vector<std::int64_t> strides);

/// What a job is about to write to an output.
struct OutputLayout {
  /// Of the field, receivers or record.
  std::string name;
  std::vector<std::int64_t> sides;
  /// That which a file would have. The array may have another.
  ElementType type = ElementType::float32;
  /// It stands for missing cells. Without it, a missing cell fails a write to integers.
  std::optional<long double> nodata;
  Metadata metadata;
  /// With a stop test, the axis of steps, whose side is then only a limit.
  std::optional<std::size_t> growing_axis;
};

/// Gives the array for an output, with the layout's sides.
using ArrayFor = std::function<CallerArray(const OutputLayout&)>;

}  // namespace chunkrun
