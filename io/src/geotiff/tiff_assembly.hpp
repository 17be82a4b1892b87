#pragma once

#include "geotiff/draft_chunks.hpp"
#include "geotiff/tiff_writer.hpp"

namespace chunkrun {

/// Of a file that has the 2D slices of such an array as its bands.
TiffLayout tiff_layout_of(const ArrayLayout& array);

/// Turns the draft, which is the heap of those arrays, into a GeoTIFF or a COG. The arrays have one
/// grid, chunk and type. Throws IoError or gdal::Failure.
void assemble_tiff(AtomicFile& file, ChunkHeap& heap, const std::vector<HeapedArray*>& arrays,
                   TiffDescription description, bool is_cog);

}  // namespace chunkrun
