#pragma once

#include "support/full_run.hpp"
#include "support/grids.hpp"

namespace chunkrun::test {

/// Options for each kernel that the test device can run.
inline std::vector<StencilOptions> every_kernel() {
  if (test_device().kind == DeviceKind::cpu) {
    // PoCL is slow to compile deep chains of barriers.
    return {{.kernel = KernelChoice::general},
            {.kernel = KernelChoice::fused_cpu},
            {.kernel = KernelChoice::fused_gpu, .most_fused_steps = 3}};
  }
  return {{.kernel = KernelChoice::general},
          {.kernel = KernelChoice::fused_gpu},
          {.kernel = KernelChoice::fused_gpu_portable, .most_fused_steps = 3}};
}

/// Each kernel and each precision, and in a full run each pair of them.
inline std::vector<StencilOptions> kernels_and_precisions() {
  std::vector<StencilOptions> pairs;
  bool is_double = true;
  for (StencilOptions options : every_kernel()) {
    for (int count = is_full_run() ? 2 : 1; count > 0; --count) {
      options.type = is_double ? ElementType::float64 : ElementType::float32;
      is_double = !is_double;
      pairs.push_back(options);
    }
  }
  return pairs;
}

/// No two of its offsets have the same weight and it reads its position, so any wrong cell shows.
inline Stencil lopsided_stencil() {
  return Stencil(
      "u = 0.3 * u[-2,1] - 0.25 * u[1,-2] + 0.2 * u[0,2] + 0.15 * u[-1,-1] + 0.1 * u[1,0] + (row + "
      "3 * col + step) % 5");
}

/// Mixtures in which each corner joins two different modes. Most other tests have nearest or wrap
/// all round, so only a full run adds those.
inline std::vector<std::string> mixed_boundaries() {
  std::vector<std::string> boundaries{"top=constant:1,bottom=mirror,left=constant:-2,right=reflect",
                                      "top=fixed,bottom=constant:3,x=wrap",
                                      "top=reflect,bottom=fixed,left=mirror,right=fixed",
                                      "y=wrap,left=fixed,right=mirror"};
  if (is_full_run()) boundaries.insert(boundaries.end(), {"nearest", "wrap"});
  return boundaries;
}

}  // namespace chunkrun::test
