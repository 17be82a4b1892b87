#pragma once

#include <chunkrun/core/cell_reduction.hpp>
#include <chunkrun/kernels/summary.hpp>
#include <memory>

/// Reductions and updates for Grid::reduce and Grid::update. <chunkrun/api/algebra.hpp> wraps them.
namespace chunkrun {

template <class Result>
class ReductionTo : public CellReduction {
 public:
  virtual Result result() const = 0;
};

/// Here and below, `type` is that of the grid.
/// Without moments, only the counts, `min` and `max` are filled in.
std::shared_ptr<ReductionTo<Summary>> summary_reduction(ElementType type, bool with_moments);

enum class BlasReduction { dot, nrm2, asum };

/// CLBlast reduces runs of tiles, or the host single ones, and those results are combined in
/// float64 in the tiles' order.
std::shared_ptr<ReductionTo<double>> blas_reduction(BlasReduction routine, ElementType type);

/// The first grid becomes itself plus `alpha` times the second.
TileUpdate axpy_update(double alpha);
TileUpdate scal_update(double alpha);

}  // namespace chunkrun
