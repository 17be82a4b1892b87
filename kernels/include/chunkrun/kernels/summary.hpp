#pragma once

#include <cstdint>

namespace chunkrun {

/// Figures of the cells that are not NaN. Sums are exact until their last rounding, so none of
/// these depends on the schedule. With no such cells, all but the counts, sum and norm are NaN.
struct Summary {
  std::int64_t count = 0;
  std::int64_t nonzero = 0;
  double min = 0;
  double max = 0;
  double sum = 0;
  double mean = 0;
  double standard_deviation = 0;  ///< Of the population, as NumPy's is by default.
  double norm = 0;
};

}  // namespace chunkrun
