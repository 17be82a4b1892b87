#pragma once

#include "language/program.hpp"
#include "rule/passes.hpp"

/// The cells and weights of windows whose measures are literals.
namespace chunkrun {

struct Term {
  std::int64_t dy = 0;
  std::int64_t dx = 0;
  double weight = 1;
};

/// Throws UsageError, which names `origin`, if a measure is out of range.
void check_measures(const Tree& tree, const Node& window, const std::string& origin,
                    bool is_volume);

/// A measure that is out of range counts as the nearest that is not.
Box bounds_of(const Tree& tree, const Node& window, ElementType type);

/// The same for a window in a volume.
OffsetBlock block_in_volume(const Tree& tree, const Node& window, ElementType type);

/// Row by row, each a box of one row. They are not for a Gaussian or a table.
std::vector<Box> runs_of(const Tree& tree, const Node& window);
std::int64_t count_of(const std::vector<Box>& runs);
std::vector<Term> terms_of(const std::vector<Box>& runs);

/// Those that are not 0, with the middle where SciPy has it.
std::vector<Term> terms_of(const Stencil::Table& table);

/// A blur is `factor` times the sum of a cell and of each pair of its neighbours, weighted.
struct GaussianWeights {
  /// For the pairs, from the nearest.
  std::vector<double> weights;
  double factor = 1;
};

GaussianWeights gaussian_weights(double sigma, ElementType type);

}  // namespace chunkrun
