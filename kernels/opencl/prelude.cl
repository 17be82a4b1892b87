// What the kernels of a stencil share. It follows vectors.cl, and the generator also defines:
//   REACH_Y, REACH_X           the reach of a whole step
//   SMALL_SIDES                whether the integers of codegen/small_integers.hpp fit in 32 bits
//   LAST_STAGE                 stages count from 0
//   EDGES<field>               the modes of its top, bottom, left and right
//   EDGE_VALUES<field>         and their constants
//   ROW_WRAPS, COL_WRAPS       whether windows run on through the grid's repeats
//   ROW_SEAMS, COL_SEAMS       whether some fields nonetheless end where the grid does
//   CLOSED_ROWS, CLOSED_COLS   whether windows span that axis, so that the kernel itself wraps round
//   PACKED_COLS                unless 0, the columns of a grid whose rows lie without gaps
//   SLICES                     whether the buffers hold a window for each index along the third axis
//   EXTRAS                     whether the kernel takes the workspace and the counters
//   READS<stage>(X)            X(index, field, dy, dx, dl, how often this step has assigned the field)
//   RESULTS<stage>(X)          X(field, how often this step will then have assigned it)
//   FOR_EACH_STAGE(X), FOR_EACH_FIELD(X), FOR_EACH_INPUT(X), FOR_EACH_OUTPUT(X),
//   FOR_EACH_TAPPED(X), FOR_EACH_PARAM(X), FOR_EACH_PLANE_IN(X), FOR_EACH_PLANE_OUT(X),
//   FOR_EACH_USED_TOTAL(X)
//
// A kernel treats its window as the whole grid: `y` and `x` count from the window's corner.
//
// If VOLUME is 1, (y, x) is a line of `depth` cells, and a vector's cells lie in it from `along` on. Then there are:
//   REACH_L                    the reach of a whole step along a line
//   ENDS<field>                the modes before a line's first cell and after its last
//   END_VALUES<field>          and their constants

#if VOLUME
#define DEPTH_PARAMETER , int depth
#define DEPTH_ARGUMENT , depth
#define ALONG_PARAMETER , int along
#define ALONG_ARGUMENT , along
#define COL_LANES ((LANES) * 0)
#define LINE_IN(buffer, y, x) ((buffer) + ((y) * pitch + (x)) * depth)
#define CELLS_IN(lines) ((lines) * depth)
#else
#define DEPTH_PARAMETER
#define DEPTH_ARGUMENT
#define ALONG_PARAMETER
#define ALONG_ARGUMENT
#define COL_LANES LANES
#define CELLS_IN(cells) (cells)
#endif

// A GPU works on single cells, and has been tuned with 64-bit positions.
#if SMALL_SIDES && WIDTH > 1
#define SMALL VECTOR(int)
#else
#define SMALL VECTOR(long)
#endif
typedef SMALL smallv;
#define TO_SMALL JOIN(convert_, SMALL)

INLINE long wrapped(long at, long size) {
  return (ulong)at < (ulong)size ? at : (at % size + size) % size;
}
INLINE long grid_row(long row, long rows) {
  return ROW_WRAPS ? wrapped(row, rows) : row;
}
INLINE longv grid_cols(long col, long cols) {
  if (!COL_WRAPS) return col + TO_LONG(COL_LANES);
  col = wrapped(col, cols);
  return VOLUME || col + WIDTH <= cols ? col + TO_LONG(COL_LANES) : (col + TO_LONG(LANES)) % cols;
}

#define NEAREST 0
#define REFLECT 1
#define MIRROR 2
#define CONSTANT 3
#define WRAP 4
#define ODD 5
// A plane has cells of its own past the edges.
#define OPEN 6

// How far inside an edge the cell lies that stands in for one `beyond` cells outside it.
INLINE int folded(int mode, int beyond, int size) {
  if (mode == REFLECT || mode == ODD) {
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

// Whether that stand-in changes its sign. Each further reflection changes it again.
INLINE bool is_negated(long at, long size, int low_mode, int high_mode) {
  const long beyond = at < 0 ? -at - 1 : at - size;
  return (at < 0 ? low_mode : high_mode) == ODD && beyond >= 0 && (beyond < size || beyond / size % 2 == 0);
}

// Which of the cells from (y, x) on lie within `depths` of the top, bottom, left or right.
#define IS_FIXED(depths) is_fixed(depths, y, x, height, width, first_row, first_col, rows, cols)
INLINE flagv is_fixed(int4 depths, int y, int x, int height, int width, long first_row,
                      long first_col, long rows, long cols) {
  flagv fixed = 0;
  if (COL_SEAMS) {
    const longv at = grid_cols(first_col + x, cols);
    fixed = TO_FLAG((at < (longv)depths.z) | (at >= (longv)(cols - depths.w)));
  } else {
    const flagv xs = TO_FLAG(x + COL_LANES);
    if (depths.z) fixed |= xs < (flagv)depths.z;
    if (depths.w) fixed |= xs >= (flagv)(width - depths.w);
  }
  const long row = ROW_SEAMS ? grid_row(first_row + y, rows) : y;
  const long end = ROW_SEAMS ? rows : height;
  return (depths.x && row < depths.x) || (depths.y && row >= end - depths.y) ? (flagv)-1 : fixed;
}

// Which of them lie that near the ends of their line.
#define IS_FIXED_ALONG(front, back) \
  ((TO_FLAG(along + LANES) < (flagv)(front)) | (TO_FLAG(along + LANES) >= (flagv)(depth - (back))))

#if PACKED_COLS
// The cells from (y, x) on run over several rows.
#define LANE_ROWS ((x + LANES) / PACKED_COLS)
#define LANE_COLS ((x + LANES) % PACKED_COLS)
#define grid_row(row, rows) \
  (ROW_WRAPS ? (wrapped(row, rows) + TO_LONG(LANE_ROWS)) % (rows) : (row) + TO_LONG(LANE_ROWS))
#define grid_cols(col, cols) TO_LONG(LANE_COLS)
#undef IS_FIXED
#define IS_FIXED(depths)                                                                  \
  TO_FLAG((y + LANE_ROWS < (depths).s0) | (y + LANE_ROWS >= height - (depths).s1) | \
          (LANE_COLS < (depths).s2) | (LANE_COLS >= PACKED_COLS - (depths).s3))
#endif

// A CPU's kernels load the totals' values once. Its compiler can then take whatever depends on them alone out
// of the loops.
#if WIDTH > 1
#define FOR_EACH_LOADED_TOTAL FOR_EACH_USED_TOTAL
#define VALUE_OF_TOTAL(place) value_of_total##place
#else
#define FOR_EACH_LOADED_TOTAL(X)
#define VALUE_OF_TOTAL(place) constants[place]
#endif
#define LOAD_TOTAL(place) const real value_of_total##place = constants[place];
#define LOADED_PARAMETER(place) , real value_of_total##place
#define LOADED_ARGUMENT(place) , value_of_total##place

// Each kernel starts with this.
#if SLICES
#define MOVE_INPUT(field) in##field += get_global_id(2) * height * pitch;
#define MOVE_OUTPUT(field) out##field += get_global_id(2) * height * pitch;
#define FIND_CELLS FOR_EACH_FIELD(MOVE_INPUT) FOR_EACH_OUTPUT(MOVE_OUTPUT)
#else
#define MOVE_INPUT(field) in##field += CELLS_IN(counters.s3);
#define MOVE_OUTPUT(field) out##field += CELLS_IN(counters.s3);
#define FIND_CELLS FOR_EACH_PLANE_IN(MOVE_INPUT) FOR_EACH_PLANE_OUT(MOVE_OUTPUT) FOR_EACH_LOADED_TOTAL(LOAD_TOTAL)
#endif

// The counters are in the order of Counter, in language/tree.hpp.
#if EXTRAS
#define EXTRA_PARAMETERS , global const real* constants, long8 counters
#define EXTRA_ARGUMENTS , constants, counters
#else
#define EXTRA_PARAMETERS
#define EXTRA_ARGUMENTS
#endif

#define FOR_EACH_READ(stage, X) JOIN(READS, stage)(X)
#define FOR_EACH_RESULT(stage, X) JOIN(RESULTS, stage)(X)
#define PARAM_PARAMETER(i) , real param##i
#define PARAM_ARGUMENT(i) , param##i
#define READ_PARAMETER(i, field, dy, dx, dl, version) , realv read##i
#define READ_ARGUMENT(i, field, dy, dx, dl, version) , read##i
#define RESULT_PARAMETER(field, version) , realv* result##field
#define RESULT_ARGUMENT(field, version) , &result##field
#define INPUT_PARAMETER(field) , global const real* restrict in##field
#define OUTPUT_PARAMETER(field) , global real* restrict out##field

#if SOURCES + RECEIVERS > 0
#define TAP_PARAMETERS , global long* table, long table_step, ulong4 tap_map
#else
#define TAP_PARAMETERS
#define TOUCHES_TAPS(top, left, bottom, right) false
#define IS_NEAR_TAPS(y, x, count) false
#define TAP(field, cells, count, y, x, level, mine)
#endif

#define GIVEN_PARAMETERS                                                                      \
  int height, int width, long first_row, long first_col, long first_step, long rows, long cols \
      DEPTH_PARAMETER FOR_EACH_PARAM(PARAM_PARAMETER) EXTRA_PARAMETERS
#define UNIFORM_PARAMETERS GIVEN_PARAMETERS FOR_EACH_LOADED_TOTAL(LOADED_PARAMETER)
#define UNIFORMS                                                                                             \
  height, width, first_row, first_col, first_step, rows, cols DEPTH_ARGUMENT FOR_EACH_PARAM(PARAM_ARGUMENT)  \
      EXTRA_ARGUMENTS FOR_EACH_LOADED_TOTAL(LOADED_ARGUMENT)

// The host sets these in kernel_base.cpp. Boxes are (top, left, bottom, right).
#define KERNEL_PARAMETERS                                                     \
  GIVEN_PARAMETERS, long pitch, int steps, int4 owned FOR_EACH_FIELD(INPUT_PARAMETER) \
      FOR_EACH_OUTPUT(OUTPUT_PARAMETER) TAP_PARAMETERS

// `level` counts the steps already made in this launch. Without `at_edge`, no cell is fixed.
#define UPDATE_PARAMETERS(stage)                                                       \
  UNIFORM_PARAMETERS, int y, int x ALONG_PARAMETER, int level, bool at_edge FOR_EACH_READ(stage, READ_PARAMETER) \
      FOR_EACH_RESULT(stage, RESULT_PARAMETER)

// Computes result0 and so on from read0 and so on.
#define DECLARE_RESULT(field, version) realv result##field;
#define UPDATE(stage, y, x, level, at_edge)                                          \
  FOR_EACH_RESULT(stage, DECLARE_RESULT)                                             \
  JOIN(update, stage)(UNIFORMS, y, x ALONG_ARGUMENT, level, at_edge FOR_EACH_READ(stage, READ_ARGUMENT) \
                          FOR_EACH_RESULT(stage, RESULT_ARGUMENT))
