#pragma once

#include <chunkrun/core/tile_pass.hpp>
#include <memory>

/// Reductions and updates for Grid::reduce and Grid::update. <chunkrun/api/algebra.hpp> wraps them.
namespace chunkrun {

/// Figures of the cells that are not NaN. Sums are exact until their last rounding, so none of
/// these depends on the schedule. With no such cells, all but the counts, sum and norm are NaN.
struct Summary {
  std::int64_t count = 0;
  std::int64_t nonzero = 0;
  double min = 0;
  double max = 0;
  /// These four are filled in only if moments were asked for.
  double sum = 0;
  double mean = 0;
  double standard_deviation = 0;  ///< Of the population, as NumPy's is by default.
  double norm = 0;
};

template <class Result>
class ReductionTo : public TileReduction {
 public:
  virtual Result result() const = 0;
};

std::shared_ptr<ReductionTo<Summary>> summary_reduction(ElementType type, bool with_moments);

enum class BlasReduction { dot, nrm2, asum };

/// CLBlast reduces each tile, and those results are combined in float64 in the tiles' order.
std::shared_ptr<ReductionTo<double>> blas_reduction(BlasReduction routine, ElementType type);

/// The first grid becomes itself plus `alpha` times the second.
TileUpdate axpy_update(double alpha);
TileUpdate scal_update(double alpha);

}  // namespace chunkrun
