#pragma once

#include <chunkrun/io/hdf5_input.hpp>

#include "ground/grid_axes.hpp"

namespace chunkrun {

/// See Hdf5Input::ground().
Ground ground_of(const GridAxes& axes);

}  // namespace chunkrun
