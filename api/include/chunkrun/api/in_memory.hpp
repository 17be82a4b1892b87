#pragma once

#include <chunkrun/api/dataset_spec.hpp>
#include <chunkrun/io/caller_array.hpp>
#include <chunkrun/io/metadata.hpp>
#include <chunkrun/paging/grid.hpp>
#include <span>

/// Grids and arrays as the inputs and outputs of a job, or of anything else that takes a
/// DatasetSpec. `field` may be empty, for the default. All throw UsageError.
///
/// A grid is read and written through its own manager, so do not attach such a spec to that one.
namespace chunkrun {

/// The metadata's coordinates and attributes count as they would in a file.
DatasetSpec input_from(std::string field, std::shared_ptr<TileSource> source,
                       Metadata metadata = {});

/// The grid's cells as they are now, with metadata_of() it. So it may be an output too.
DatasetSpec input_from(std::string field, const Grid& grid);

/// Cells row by row without gaps, which are not copied and must stay as they are.
DatasetSpec input_from(std::string field, std::span<const std::byte> cells, ElementType type,
                       Shape shape, Metadata metadata = {});
template <CellRange Cells>
DatasetSpec input_from(std::string field, Cells&& cells, Shape shape, Metadata metadata = {}) {
  return input_from(std::move(field), std::as_bytes(std::span(cells)),
                    element_type_of<std::ranges::range_value_t<Cells>>(), shape,
                    std::move(metadata));
}

/// An array of any layout and any number of axes, such as array_at() gives. It must stay as it is.
DatasetSpec input_from_array(std::string field, CallerArray array, Metadata metadata = {});

/// An output of any type and layout, which must not overlap an input. A job calls `array_for` once,
/// before its first step, and may leave the array incomplete if it fails.
DatasetSpec output_to_array(std::string field, ArrayFor array_for);

/// `sink_for` gives a sink for each 2D slice or plane, counted row-major over snapshots and leading
/// axes. Unlike a file, what it fills may be left incomplete by a job that fails.
DatasetSpec output_to(std::string field,
                      std::function<std::shared_ptr<TileSink>(std::int64_t slice)> sink_for);

/// Each of these is float32 or float64, and has as many cells as the output.
DatasetSpec output_to(std::string field, const Grid& grid);
DatasetSpec output_to(std::string field, std::span<float> cells);
DatasetSpec output_to(std::string field, std::span<double> cells);

}  // namespace chunkrun
