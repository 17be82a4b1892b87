#pragma once

#include <chunkrun/io/compression.hpp>
#include <chunkrun/io/if_exists.hpp>
#include <chunkrun/paging/grid.hpp>
#include <string_view>

namespace chunkrun {

/// The dataset `FILE[:/DATASET]`, as float32 or as float64 if it needs that. Throws UsageError.
std::shared_ptr<TileSource> open_hdf5(std::string_view spec);

/// A sink for the new file `FILE[:/DATASET]`, which is committed with the grid's last block. The
/// dataset is `/u` by default. Throws UsageError.
std::shared_ptr<TileSink> create_hdf5(std::string_view spec, IfExists if_exists = IfExists::refuse,
                                      Compression compression = {});

}  // namespace chunkrun
