#pragma once

#include <chunkrun/kernels/summary.hpp>
#include <chunkrun/paging/grid.hpp>

/// Reductions and BLAS on whole grids of any size. Each is a queued call. Reductions take cells of
/// any type, as compute_type_for() it. The two updates need float32 or float64.
namespace chunkrun {

/// These four skip NaNs, and are exact under any schedule.
Pending<Summary> summarize(const Grid& x, const std::stop_token& stop = {});
Pending<std::int64_t> count_nonzero(const Grid& x);
Pending<double> minimum(const Grid& x);
Pending<double> maximum(const Grid& x);

/// These are summed a run of tiles at a time, and so agree between schedules and devices only to
/// rounding. A NaN gives NaN. nrm2 neither overflows nor underflows before its result does.
Pending<double> dot(const Grid& x, const Grid& y);
Pending<double> nrm2(const Grid& x);
Pending<double> asum(const Grid& x);

/// y becomes alpha * x + y.
Pending<> axpy(double alpha, const Grid& x, const Grid& y);
/// x becomes alpha * x.
Pending<> scal(double alpha, const Grid& x);

}  // namespace chunkrun
