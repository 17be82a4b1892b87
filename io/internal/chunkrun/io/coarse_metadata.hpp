#pragma once

#include <chunkrun/core/geometry.hpp>
#include <chunkrun/io/metadata.hpp>

namespace chunkrun {

/// What describes a grid that has a cell for each block of `fine`'s, ragged last ones too. The
/// block is no larger than the grid.
///
/// A coordinate is the mean of its block's. Along an evenly spaced axis a ragged block lies where a
/// whole one would, so that the axis stays even. That may take a latitude past the pole, which is
/// done only if the grid has a transform, or `needs_transform`.
Metadata coarse_metadata(const Metadata& fine, Shape block, bool needs_transform);

}  // namespace chunkrun
