#include <chunkrun/api/algebra.hpp>

#include "objects.hpp"

using namespace chunkrun;
using namespace chunkrun::c;

chunkrun_status chunkrun_summarize(const chunkrun_grid* x, chunkrun_summary* summary) {
  return guarded([&] {
    chunkrun_summary& figures = cleared(summary);
    const Summary found = summarize(grid_of(x)).get();
    figures = {.count = found.count,
               .nonzero = found.nonzero,
               .min = found.min,
               .max = found.max,
               .sum = found.sum,
               .mean = found.mean,
               .standard_deviation = found.standard_deviation,
               .norm = found.norm};
  });
}

chunkrun_status chunkrun_dot(const chunkrun_grid* x, const chunkrun_grid* y, double* result) {
  return guarded([&] {
    double& product = cleared(result);
    product = dot(grid_of(x), grid_of(y)).get();
  });
}

chunkrun_status chunkrun_nrm2(const chunkrun_grid* x, double* result) {
  return guarded([&] {
    double& norm = cleared(result);
    norm = nrm2(grid_of(x)).get();
  });
}

chunkrun_status chunkrun_asum(const chunkrun_grid* x, double* result) {
  return guarded([&] {
    double& sum = cleared(result);
    sum = asum(grid_of(x)).get();
  });
}

chunkrun_status chunkrun_axpy(double alpha, const chunkrun_grid* x, chunkrun_grid* y) {
  return guarded([&] { axpy(alpha, grid_of(x), grid_of(y)).get(); });
}

chunkrun_status chunkrun_scal(double alpha, chunkrun_grid* x) {
  return guarded([&] { scal(alpha, grid_of(x)).get(); });
}
