#pragma once

/// Has a function's loops vectorised once for each width of x86-64. The thread sanitizer cannot run
/// the code that chooses between them.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define CHUNKRUN_FOR_EACH_WIDTH \
  __attribute__((flatten, target_clones("avx512f", "avx2", "default")))
#else
#define CHUNKRUN_FOR_EACH_WIDTH
#endif
