// Stage STAGE of one step of any stencil, at any reach. A work-item takes ITEM_ROWS rows of ITEM_COLS
// cells. The generator also defines that stage's STAGE_REACH_Y and _X, TAKES_TAPS, and FEW_ROWS, which
// says that most cells are near the top or the bottom. FILLS_PLANE and READS_PLANES say what it does with planes,
// and STORES_RESULTS is 0 if it only tallies them.
// It follows stand_in.cl.

// The cells at an offset from (y, x) on, wherever they lie. Columns are padded last, so they win at
// corners.
OUT_OF_LINE realv padded(global const real* cells, int y, int x, int dy, int dx, int height, int width,
                         long pitch, long4 place, int4 modes, real4 values) {
  int down, across;
  bool negates_row, negates_col;
  const long start =
      stand_in(y, dy, height, ROW_SEAMS, CLOSED_ROWS, place.s0, place.s2, modes.x, modes.y, &down, &negates_row) * pitch;
  global const real* row = cells + start;
  real lanes[WIDTH];
  int first = 0, end = WIDTH;
  // Usually one load will do for all but the few lanes past one side.
  if (WIDTH > 1 && !COL_SEAMS && start + x + dx >= 0 && start + x + dx + WIDTH <= height * pitch) {
    CELLS_AT(private, lanes) = modes.x == CONSTANT && down < 0   ? (realv)values.x
                               : modes.y == CONSTANT && down > 0 ? (realv)values.y
                               : negates_row                     ? -CELLS_AT(global, row + x + dx)
                                                                 : CELLS_AT(global, row + x + dx);
    first = x + dx < 0 ? 0 : max(width - x - dx, 0);
    end = x + dx + WIDTH > width ? WIDTH : min(-x - dx, WIDTH);
  }
  for (int i = first; i < end; ++i) {
    const int col = stand_in(x + i, dx, width, COL_SEAMS, CLOSED_COLS, place.s1, place.s3, modes.z, modes.w,
                             &across, &negates_col);
    const real cell = modes.x == CONSTANT && down < 0   ? values.x
                      : modes.y == CONSTANT && down > 0 ? values.y
                      : negates_row                     ? -row[col]
                                                        : row[col];
    lanes[i] = modes.z == CONSTANT && across < 0   ? values.z
               : modes.w == CONSTANT && across > 0 ? values.w
               : negates_col                       ? -cell
                                                   : cell;
  }
  return CELLS_AT(private, lanes);
}

// Cells that may be past the top or the bottom, but not past a side.
INLINE realv padded_rows(global const real* column, int y, int dy, int height, long pitch, int4 modes, real4 values) {
  int down;
  bool negates;
  const int row = stand_in(y, dy, height, false, true, 0, 0, modes.x, modes.y, &down, &negates);
  return modes.x == CONSTANT && down < 0   ? (realv)values.x
         : modes.y == CONSTANT && down > 0 ? (realv)values.y
         : negates                         ? -CELLS_AT(global, column + row * pitch)
                                           : CELLS_AT(global, column + row * pitch);
}

#define READ_INSIDE(i, field, dy, dx, dl, version) \
  const realv read##i = CELLS_AT(global, in##field + (y + (dy)) * pitch + x + (dx));
#define READ_PADDED_ROWS(i, field, dy, dx, dl, version) \
  const realv read##i = padded_rows(in##field + x + (dx), y, dy, height, pitch, EDGES##field, EDGE_VALUES##field);
#define READ_PADDED(i, field, dy, dx, dl, version)                                   \
  const realv read##i = EDGES##field.x == OPEN                                   \
                      ? CELLS_AT(global, in##field + (y + (dy)) * pitch + x + (dx)) \
                      : padded(in##field, y, x, dy, dx, height, width, pitch,    \
                               (long4)(first_row, first_col, rows, cols), EDGES##field, EDGE_VALUES##field);
#if !STORES_RESULTS
#define WRITE(field, version)
#elif COL_SEAMS && READS_PLANES && !FILLS_PLANE
// The repeat on the left has its results already.
#define WRITE(field, version)                                                  \
  CELLS_AT(global, out##field + y * pitch + x) =                               \
      TO_FLAG(x + LANES) >= (flagv)(FLAG)max(-first_col, 0L) ? result##field \
                                                             : CELLS_AT(global, out##field + y * pitch + x);
#else
#define WRITE(field, version) CELLS_AT(global, out##field + y * pitch + x) = result##field;
#endif
#define TAP_RESULT(field)                       \
  {                                             \
    real lanes[WIDTH];                          \
    CELLS_AT(private, lanes) = result##field;   \
    TAP(field, lanes, WIDTH, y, x, 0, target);  \
    result##field = CELLS_AT(private, lanes);   \
  }
#define ROWS_ARE_INSIDE(y, count) are_inside(y, count, STAGE_REACH_Y, height, ROW_SEAMS, first_row, rows)
#define COLS_ARE_INSIDE(x) are_inside(x, WIDTH, STAGE_REACH_X, width, COL_SEAMS, first_col, cols)
#define HAS_TAPS(y, x, count) (TAKES_TAPS && IS_NEAR_TAPS(y, x, count))

// On a CPU it can tally its results, for totals that compare no steps. NOW<field> gives the cells.
#if TALLIES
#define UNCHANGED(field) CELLS_AT(global, in##field + y * pitch + x)
#define NAME_CELLS(field) const realv now##field = NOW##field, before##field = now##field;
#define TALLY_RESULTS                                                                        \
  if (y >= owned.x && y < owned.z) {                                                         \
    FOR_EACH_TALLIED(NAME_CELLS)                                                             \
    TALLY(y, x, (TO_FLAG(x + LANES) >= (flagv)owned.y) & (TO_FLAG(x + LANES) < (flagv)owned.w)); \
  }
#else
#define TOTALS_PARAMETERS
#define DECLARE_TOTALS
#define TALLY_RESULTS
#define SEND_TOTALS
#endif

// The left of `target` is a multiple of WIDTH.
kernel void general(KERNEL_PARAMETERS TOTALS_PARAMETERS, int4 target, int groups_across) {
  FIND_CELLS
  DECLARE_TOTALS
  const int group_row = get_group_id(0) / groups_across;
  const int group_col = get_group_id(0) % groups_across;
  const int top = target.x + group_row * ITEM_ROWS;
  const int left = target.y + (group_col * (int)get_local_size(0) + (int)get_local_id(0)) * ITEM_COLS;
  const int bottom = min(top + ITEM_ROWS, target.z);
  const int right = min(left + ITEM_COLS, target.w);

#if ITEM_COLS == 1
  // Unrolled rows share their loads, and keep more of them in flight.
  bool is_plain = left < right && top + ITEM_ROWS == bottom && ROWS_ARE_INSIDE(top, ITEM_ROWS) && COLS_ARE_INSIDE(left);
  for (int i = 0; i < ITEM_ROWS; ++i) is_plain = is_plain && !HAS_TAPS(top + i, left, 1);
  if (is_plain) {
#pragma unroll
    for (int i = 0; i < ITEM_ROWS; ++i) {
      const int y = top + i, x = left;
      FOR_EACH_READ(STAGE, READ_INSIDE)
      UPDATE(STAGE, y, x, 0, false);
      FOR_EACH_RESULT(STAGE, WRITE)
    }
    return;
  }
#endif
  for (int y = top; y < bottom; ++y) {
    const bool has_taps = HAS_TAPS(y, left, ITEM_COLS);
    const bool is_inside = FEW_ROWS || (ITEM_COLS > 1 && ROWS_ARE_INSIDE(y, 1));
    for (int x = left; x < right; x += WIDTH) {
      if (is_inside && COLS_ARE_INSIDE(x) && !(has_taps && HAS_TAPS(y, x, WIDTH))) {
#if FEW_ROWS
        FOR_EACH_READ(STAGE, READ_PADDED_ROWS)
#else
        FOR_EACH_READ(STAGE, READ_INSIDE)
#endif
        UPDATE(STAGE, y, x, 0, FEW_ROWS);
        FOR_EACH_RESULT(STAGE, WRITE)
        TALLY_RESULTS
      } else {
        FOR_EACH_READ(STAGE, READ_PADDED)
        UPDATE(STAGE, y, x, 0, true);
#if TAKES_TAPS
        if (has_taps) {
          FOR_EACH_TAPPED(TAP_RESULT)
        }
#endif
        FOR_EACH_RESULT(STAGE, WRITE)
        TALLY_RESULTS
      }
    }
  }
  SEND_TOTALS
}
