#pragma once

#include "ground/grid_axes.hpp"
#include "ground/turned_source.hpp"

namespace chunkrun {

struct Alignment {
  Turn turn;
  /// What was done, and what does not match and so goes by position.
  std::vector<std::string> warnings;
};

/// How `other` lines up with `first`, by their coordinates.
Alignment alignment_of(const GridAxes& other, const GridAxes& first);

}  // namespace chunkrun
