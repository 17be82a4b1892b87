#pragma once

#include "lowering/support.hpp"

namespace chunkrun {

/// The plane passes of one Pass as they are drawn up. Each plane is written once.
struct PlaneDraft {
  std::vector<PlanePass> passes;
  std::size_t plane_count = 0;
};

/// Adds the passes that fold a window over the plane `input`, and returns the plane of the result.
/// The fold is a sum, min, max, var, median, mode, percentile or weighted sum, and a Gaussian has
/// one axis. Their terms are added to `constants`.
///
/// The order of a sum is the same at every cell, and nothing is subtracted from it, so a NaN spoils
/// only its own windows. A range of up to 4096 cells is summed row by row.
std::size_t add_fold_passes(PlaneDraft& draft, const Tree& tree, const Node& window,
                            std::size_t input, ElementType type,
                            std::vector<std::uint64_t>& constants);

}  // namespace chunkrun
