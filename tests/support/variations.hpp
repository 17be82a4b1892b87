#pragma once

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

/// No two of its offsets have the same weight and it reads its position, so any wrong cell shows.
inline Stencil lopsided_stencil() {
  return Stencil(
      "u = 0.3 * u[-2,1] - 0.25 * u[1,-2] + 0.2 * u[0,2] + 0.15 * u[-1,-1] + 0.1 * u[1,0] + (row + "
      "3 * col + step) % 5");
}

/// Every mode is in some mixture, in which each corner joins two different modes.
inline std::vector<std::string> mixed_boundaries() {
  return {"nearest",
          "wrap",
          "top=constant:1,bottom=mirror,left=constant:-2,right=reflect",
          "top=fixed,bottom=constant:3,x=wrap",
          "top=reflect,bottom=fixed,left=mirror,right=fixed",
          "y=wrap,left=fixed,right=mirror"};
}

}  // namespace chunkrun::test
