// What the fused kernels for CPUs do alike with the lines that they keep.

#define VECTOR_AT(cells) (*(realv*)(cells))

#if defined(__clang__) && defined(__AVX512F__)
// Every unaligned 64-byte load spans two cache lines, so one shuffle of aligned vectors is faster.
#define EIGHT_FROM(i) i, i + 1, i + 2, i + 3, i + 4, i + 5, i + 6, i + 7
#if WIDTH == 8
#define LANES_FROM(i) EIGHT_FROM(i)
#else
#define LANES_FROM(i) EIGHT_FROM(i), EIGHT_FROM(i + 8)
#endif
#define SHIFTED(cells, dx)                                         \
  __builtin_shufflevector(VECTOR_AT((cells) - ((dx) < 0) * WIDTH), \
                          VECTOR_AT((cells) + ((dx) > 0) * WIDTH), LANES_FROM((dx) + ((dx) < 0) * WIDTH))
#else
#define SHIFTED(cells, dx) CELLS_AT(private, (cells) + (dx))
#endif

// PoCL's prefetch() does nothing, and a compiler that goes through SPIR-V has no such instruction.
#if defined(__x86_64__) || defined(__aarch64__)
#define PREFETCH(address, for_writing) __builtin_prefetch((const void*)(size_t)(address), for_writing, 2)
#else
#define PREFETCH(address, for_writing)
#endif

// Which of the cells from `at` on are past a constant end of a line of that length. Those win at a corner.
INLINE flagv are_end_values(int at, int length, int2 modes) {
  const flagv places = TO_FLAG(at + LANES);
  return (modes.x == CONSTANT ? places < (flagv)0 : (flagv)0) | (modes.y == CONSTANT ? places >= (flagv)length : (flagv)0);
}
