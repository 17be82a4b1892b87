#pragma once

#include "dataset/input_file.hpp"

namespace chunkrun {

/// Presents a file that GDAL reads as CF variables, as rioxarray does: `/band_data`, `/y`, `/x`,
/// `/band` and `/spatial_ref`. A band can also be opened by its description, and a lone one is
/// listed by that. Null if GDAL is not installed, or does not know the format. Throws UsageError.
std::shared_ptr<const InputFile> open_raster_file(const std::filesystem::path& path);

/// The same for a file that is known to be of such a `kind`, as "a TIFF", and so is never null.
std::shared_ptr<const InputFile> open_raster_file(const std::filesystem::path& path,
                                                  std::string_view kind);

}  // namespace chunkrun
