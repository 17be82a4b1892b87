#pragma once

#include <chunkrun/core/cell_reduction.hpp>
#include <chunkrun/kernels/reductions.hpp>

/// Reductions of cells in host memory, which are taken as `type`: float32 or float64.
namespace chunkrun {

/// The words of opencl/summarize.cl. A sum and the digits of a sum of squares may follow them.
enum SummaryWord : std::size_t { blas_result, present, nonzero, least, greatest, first_of_sum };

/// Sets the same words as that kernel, with the moments if there is room for them.
void summarize_on_host(const HostCells& cells, ElementType type, std::int64_t count,
                       std::span<std::uint64_t> words);

double blas_on_host(BlasReduction routine, std::span<const HostCells> grids, ElementType type,
                    std::int64_t count);

}  // namespace chunkrun
