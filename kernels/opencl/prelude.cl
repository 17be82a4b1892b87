// What the three kernels share. The generator first defines:
//   REAL_BYTES                 4 or 8
//   WIDTH                      how many cells side by side a `realv` holds
//   REACH_Y, REACH_X           the stencil's reach
//   TOP, BOTTOM, LEFT, RIGHT   each edge's mode
//   FIXED_TOP and so on        how many cells along each edge keep their values
//   ROW_WRAPS, COL_WRAPS       whether positions must be taken round the grid
//   FOR_EACH_READ(X)           X(index, field, dy, dx)
//   FOR_EACH_INPUT(X), FOR_EACH_OUTPUT(X), FOR_EACH_PARAM(X)
//
// A kernel treats its window as the whole grid: `y` and `x` count from the window's corner.

#pragma OPENCL FP_CONTRACT OFF

#define INLINE static inline __attribute__((always_inline))
#define OUT_OF_LINE static __attribute__((noinline))
#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)

#if REAL_BYTES == 8
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define REAL double
#define FLAG long
#else
#define REAL float
#define FLAG int
#endif

#if WIDTH == 1
#define VECTOR(type) type
#define LANES 0
#else
#define VECTOR(type) JOIN(type, WIDTH)
#if WIDTH == 8
#define LANES (int8)(0, 1, 2, 3, 4, 5, 6, 7)
#else
#define LANES (int16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)
#endif
#endif

typedef REAL real;
typedef VECTOR(REAL) realv;
typedef VECTOR(FLAG) flagv;
typedef VECTOR(long) longv;

// The WIDTH cells at any address in that space. PoCL's vload would move them two at a time.
typedef struct __attribute__((packed, aligned(REAL_BYTES))) {
  realv cells;
} unaligned;
#define CELLS_AT(space, address) (((space unaligned*)(address))->cells)

#define TO_REAL JOIN(convert_, VECTOR(REAL))
#define TO_FLAG JOIN(convert_, VECTOR(FLAG))
#define TO_LONG JOIN(convert_, VECTOR(long))
#define AS_REAL JOIN(as_, VECTOR(REAL))
#define AS_FLAG JOIN(as_, VECTOR(FLAG))
#define AS_ULONG JOIN(as_, VECTOR(ulong))
#define WRAPPING(a, op, b) JOIN(as_, VECTOR(long))(AS_ULONG(a) op AS_ULONG(b))

// OpenCL's own min and max drop NaNs and may confuse the zeros. These two do neither.
INLINE realv least(realv a, realv b) {
  return a == b ? AS_REAL(AS_FLAG(a) | AS_FLAG(b)) : ((a < b) | (a != a) ? a : b);
}
INLINE realv greatest(realv a, realv b) {
  return a == b ? AS_REAL(AS_FLAG(a) & AS_FLAG(b)) : ((a > b) | (a != a) ? a : b);
}

// A library's vector functions may pick their method by looking at all of the lanes, and so let
// the schedule show in the bits. They are called a lane at a time instead.
#if WIDTH == 1
#define DEFINE_EACH_1(f) INLINE real each_##f(real a) { return f(a); }
#define DEFINE_EACH_2(f) INLINE real each_##f(real a, real b) { return f(a, b); }
#else
#define DEFINE_EACH_1(f)                                \
  OUT_OF_LINE realv each_##f(realv a) {                 \
    real as[WIDTH];                                     \
    CELLS_AT(private, as) = a;                                       \
    for (int i = 0; i < WIDTH; ++i) as[i] = f(as[i]);   \
    return CELLS_AT(private, as);                                    \
  }
#define DEFINE_EACH_2(f)                                     \
  OUT_OF_LINE realv each_##f(realv a, realv b) {             \
    real as[WIDTH], bs[WIDTH];                               \
    CELLS_AT(private, as) = a;                                            \
    CELLS_AT(private, bs) = b;                                            \
    for (int i = 0; i < WIDTH; ++i) as[i] = f(as[i], bs[i]); \
    return CELLS_AT(private, as);                                         \
  }
#endif

INLINE long wrapped(long at, long size) {
  return (ulong)at < (ulong)size ? at : (at % size + size) % size;
}
INLINE long grid_row(long row, long rows) {
  return ROW_WRAPS ? wrapped(row, rows) : row;
}
INLINE longv grid_cols(long col, long cols) {
  if (!COL_WRAPS) return col + TO_LONG(LANES);
  col = wrapped(col, cols);
  return col + WIDTH <= cols ? col + TO_LONG(LANES) : (col + TO_LONG(LANES)) % cols;
}

#define NEAREST 0
#define REFLECT 1
#define MIRROR 2
#define CONSTANT 3

// How far inside an edge the cell lies that stands in for one `beyond` cells outside it.
INLINE int folded(int mode, int beyond, int size) {
  if (mode == REFLECT) {
    const int at = beyond <= size ? beyond - 1 : (beyond - 1) % (2 * size);
    return at < size ? at : 2 * size - 1 - at;
  }
  if (mode == MIRROR && size > 1) {
    const int at = beyond < size ? beyond : beyond % (2 * size - 2);
    return at < size ? at : 2 * size - 2 - at;
  }
  return 0;
}

// The row or column that stands in for `at`, at any distance outside the window.
INLINE int inside(int at, int size, int low_mode, int high_mode) {
  if (at < 0) return folded(low_mode, -at, size);
  return at < size ? at : size - 1 - folded(high_mode, at - size + 1, size);
}

// Which of the cells from (y, x) on lie along a fixed edge.
INLINE flagv is_fixed(int y, int x, int height, int width) {
  const flagv xs = TO_FLAG(x + LANES);
  flagv fixed = 0;
  if (FIXED_LEFT) fixed |= xs < (flagv)FIXED_LEFT;
  if (FIXED_RIGHT) fixed |= xs >= (flagv)(width - FIXED_RIGHT);
  return (FIXED_TOP && y < FIXED_TOP) || (FIXED_BOTTOM && y >= height - FIXED_BOTTOM) ? (flagv)-1 : fixed;
}

#define PARAM_PARAMETER(i) , real param##i
#define PARAM_ARGUMENT(i) , param##i
#define READ_PARAMETER(i, field, dy, dx) , realv read##i
#define READ_ARGUMENT(i, field, dy, dx) , read##i
#define RESULT_PARAMETER(field) , realv* result##field
#define RESULT_ARGUMENT(field) , &result##field
#define INPUT_PARAMETER(field) , global const real* restrict in##field
#define OUTPUT_PARAMETER(field) , global real* restrict out##field

// The host sets these in kernel_base.cpp. `edge_values` is for top, bottom, left and right.
#define KERNEL_PARAMETERS                                                                     \
  int height, int width, long pitch, int steps, long first_row, long first_col,               \
      long first_step, long rows, long cols, JOIN(REAL, 4) edge_values                        \
      FOR_EACH_PARAM(PARAM_PARAMETER) FOR_EACH_INPUT(INPUT_PARAMETER) FOR_EACH_OUTPUT(OUTPUT_PARAMETER)

// `level` counts the steps already made in this launch. Cells whose `keep` is set do not change.
#define UPDATE_PARAMETERS                                                                     \
  long first_row, long first_col, long first_step, long rows, long cols                       \
      FOR_EACH_PARAM(PARAM_PARAMETER), int y, int x, int level, flagv keep                    \
      FOR_EACH_READ(READ_PARAMETER) FOR_EACH_OUTPUT(RESULT_PARAMETER)
#define UNIFORMS first_row, first_col, first_step, rows, cols FOR_EACH_PARAM(PARAM_ARGUMENT)

// Computes result0 and so on from read0 and so on.
#define DECLARE_RESULT(field) realv result##field;
#define UPDATE(y, x, level, keep) \
  FOR_EACH_OUTPUT(DECLARE_RESULT) \
  update(UNIFORMS, y, x, level, keep FOR_EACH_READ(READ_ARGUMENT) FOR_EACH_OUTPUT(RESULT_ARGUMENT))
