#pragma once

#include <chunkrun/io/input_dataset.hpp>

#include "ground/grid_axes.hpp"

namespace chunkrun {

/// See InputDataset::ground().
Ground ground_of(const GridAxes& axes);

/// As InputDataset::plane_steps().
std::vector<double> plane_steps_of(const GridAxes& axes);

}  // namespace chunkrun
