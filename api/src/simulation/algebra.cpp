#include <chunkrun/api/algebra.hpp>
#include <chunkrun/kernels/reductions.hpp>
#include <functional>

namespace chunkrun {
namespace {

template <class Result, class Pick = std::identity>
auto reduce_to(const std::shared_ptr<ReductionTo<Result>>& reduction, const Grid& x,
               const std::vector<Grid>& others = {}, Pick pick = {},
               const std::stop_token& stop = {}) {
  return x.reduce(reduction, others, stop).giving([reduction, pick] {
    return std::invoke(pick, reduction->result());
  });
}

}  // namespace

Pending<Summary> summarize(const Grid& x, const std::stop_token& stop) {
  return reduce_to(summary_reduction(x.type(), true), x, {}, {}, stop);
}

Pending<std::int64_t> count_nonzero(const Grid& x) {
  return reduce_to(summary_reduction(x.type(), false), x, {}, &Summary::nonzero);
}

Pending<double> minimum(const Grid& x) {
  return reduce_to(summary_reduction(x.type(), false), x, {}, &Summary::min);
}

Pending<double> maximum(const Grid& x) {
  return reduce_to(summary_reduction(x.type(), false), x, {}, &Summary::max);
}

Pending<double> dot(const Grid& x, const Grid& y) {
  return reduce_to(blas_reduction(BlasReduction::dot,
                                  std::max(compute_type_for(x.type()), compute_type_for(y.type()))),
                   x, {y});
}

Pending<double> nrm2(const Grid& x) {
  return reduce_to(blas_reduction(BlasReduction::nrm2, x.type()), x);
}

Pending<double> asum(const Grid& x) {
  return reduce_to(blas_reduction(BlasReduction::asum, x.type()), x);
}

Pending<> axpy(double alpha, const Grid& x, const Grid& y) {
  return y.update(axpy_update(alpha), {x});
}

Pending<> scal(double alpha, const Grid& x) {
  return x.update(scal_update(alpha));
}

}  // namespace chunkrun
