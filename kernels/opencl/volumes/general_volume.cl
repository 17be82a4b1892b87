// Stage STAGE of one step of any volume stencil, at any reach. It follows stand_in.cl and volume_items.cl.
// The generator also defines that stage's STAGE_REACH_Y, _X and _L, TAKES_TAPS, FILLS_PLANE, and IS_SMALL, which says
// that the stage has few reads, all near, so that their boundaries can be written out.

// The line that stands in for one at an offset.
typedef struct {
  global const real* cells;
  real value;
  bool is_value;
  bool negates;
} found_line;

INLINE found_line plain_line(global const real* cells) {
  const found_line line = {cells, 0, false, false};
  return line;
}

OUT_OF_LINE found_line find_line(global const real* cells, int y, int x, int dy, int dx, int height, int width,
                                 long pitch, int depth, long4 place, int4 modes, real4 values) {
  if (modes.x == OPEN) return plain_line(LINE_IN(cells, y + dy, x + dx));
  int down, across;
  bool negates_row, negates_col;
  const int row = stand_in(y, dy, height, ROW_SEAMS, false, place.s0, place.s2, modes.x, modes.y, &down, &negates_row);
  const int col = stand_in(x, dx, width, COL_SEAMS, false, place.s1, place.s3, modes.z, modes.w, &across, &negates_col);
  const bool is_row_value = down != 0 && (down < 0 ? modes.x : modes.y) == CONSTANT;
  const bool is_col_value = across != 0 && (across < 0 ? modes.z : modes.w) == CONSTANT;
  const real row_value = down < 0 ? values.x : values.y;
  const found_line line = {LINE_IN(cells, row, col),
                           is_col_value  ? (across < 0 ? values.z : values.w)
                           : negates_col ? -row_value
                                         : row_value,
                           is_row_value || is_col_value, negates_row != negates_col};
  return line;
}

// One cell, at any distance past the line's ends. Those are padded last, so they win at corners.
INLINE real cell_of(found_line line, int at, int depth, int2 modes, real2 values) {
  int side;
  bool negates;
  const int place = stand_in(at, 0, depth, false, true, 0, 0, modes.x, modes.y, &side, &negates);
  if (side < 0 && modes.x == CONSTANT) return values.x;
  if (side > 0 && modes.y == CONSTANT) return values.y;
  const real cell = line.is_value ? line.value : line.negates ? -line.cells[place] : line.cells[place];
  return negates ? -cell : cell;
}

OUT_OF_LINE realv lane_by_lane(found_line line, int at, int depth, int2 modes, real2 values) {
  real lanes[WIDTH];
  for (int i = 0; i < WIDTH; ++i) lanes[i] = cell_of(line, at + i, depth, modes, values);
  return CELLS_AT(private, lanes);
}

INLINE realv cells_of(found_line line, int at, int depth, int2 modes, real2 values) {
  if (at < 0 || at + WIDTH > depth) return lane_by_lane(line, at, depth, modes, values);
  const realv cells = CELLS_AT(global, line.cells + at);
  return line.is_value ? (realv)line.value : line.negates ? -cells : cells;
}

// Both of those in one call, which is quicker to compile.
OUT_OF_LINE realv padded(global const real* cells, int y, int x, int dy, int dx, int at, int height, int width, long pitch,
                         int depth, long4 place, int4 modes, real4 values, int2 end_modes, real2 end_values) {
  return cells_of(find_line(cells, y, x, dy, dx, height, width, pitch, depth, place, modes, values), at, depth,
                  end_modes, end_values);
}

// The cells `dl` beyond those from `along` on, in a line that has another before it and after it.
INLINE realv near_ends(global const real* line, int along, int dl, int depth, int2 modes, real2 values) {
#if WIDTH == 1
  return dl == 0 ? line[along] : cell_of(plain_line(line), along + dl, depth, modes, values);
#else
  realv cells = CELLS_AT(global, line + along + dl);
#pragma unroll
  for (int i = 1; i <= STAGE_REACH_L; ++i) {
    if (i > dl && i > -dl) continue;
    const int at = dl < 0 ? -i : depth - 1 + i;
    const int mode = dl < 0 ? modes.x : modes.y;
    // The line is longer than the reach, so it is reflected only once.
    const int inwards = mode == WRAP ? depth - i : mode == MIRROR ? i : mode == NEAREST ? 0 : i - 1;
    const real cell = mode == CONSTANT ? (dl < 0 ? values.x : values.y) : line[dl < 0 ? inwards : depth - 1 - inwards];
    cells = TO_FLAG(along + dl + LANES) == (flagv)at ? (realv)(mode == ODD ? -cell : cell) : cells;
  }
  return cells;
#endif
}

#define READ_INSIDE(i, field, dy, dx, dl, version) \
  const realv read##i = CELLS_AT(global, LINE_IN(in##field, y + (dy), x + (dx)) + along + (dl));
#define READ_NEAR_ENDS(i, field, dy, dx, dl, version) \
  const realv read##i = near_ends(LINE_IN(in##field, y + (dy), x + (dx)), along, dl, depth, ENDS##field, END_VALUES##field);
#define FIND_LINE(i, field, dy, dx, dl, version)                                             \
  const found_line line##i = find_line(in##field, y, x, dy, dx, height, width, pitch, depth, \
                                       (long4)(first_row, first_col, rows, cols), EDGES##field, EDGE_VALUES##field);
#if IS_SMALL
#define READ_PADDED(i, field, dy, dx, dl, version) \
  const realv read##i = cells_of(line##i, along + (dl), depth, ENDS##field, END_VALUES##field);
#else
#define READ_PADDED(i, field, dy, dx, dl, version)                                                   \
  const realv read##i = padded(in##field, y, x, dy, dx, along + (dl), height, width, pitch, depth,   \
                               (long4)(first_row, first_col, rows, cols), EDGES##field, EDGE_VALUES##field, \
                               ENDS##field, END_VALUES##field);
#endif
#define WRITE(field, version) CELLS_AT(global, LINE_IN(out##field, y, x) + along) = result##field;
#define WRITE_SHORT(field, version)                                          \
  {                                                                          \
    real lanes[WIDTH];                                                       \
    CELLS_AT(private, lanes) = result##field;                                \
    for (int i = 0; i < depth; ++i) LINE_IN(out##field, y, x)[i] = lanes[i]; \
  }
#define TAP_RESULT(field)                                                 \
  {                                                                       \
    real lanes[WIDTH];                                                    \
    CELLS_AT(private, lanes) = result##field;                             \
    TAP_LINE(field, lanes, WIDTH, y, x, along, 0, target, 0, depth);      \
    result##field = CELLS_AT(private, lanes);                             \
  }

// A line's last vector overlaps the one before, since the next line may be another work-item's.
#define FOR_EACH_VECTOR for (int next = first, along; along = max(min(next, depth - WIDTH), 0), next < end; next += WIDTH)
#define READS_FIRST_OR_LAST_LINE (min(y + x, (height - 1 - y) + (width - 1 - x)) <= STAGE_REACH_Y + STAGE_REACH_X)
#define IS_CLEAR_OF_ENDS (along >= STAGE_REACH_L && along + WIDTH + STAGE_REACH_L <= depth)

kernel void general_volume(KERNEL_PARAMETERS, int4 target ITEM_PARAMETERS) {
  FIND_CELLS
  FIND_ITEM(target)
  for (int y = top; y < bottom; ++y) {
    for (int x = left; x < right; ++x) {
      const bool has_taps = TAKES_TAPS && IS_NEAR_TAPS(y, x, 1);
      const bool is_plain = !has_taps && are_inside(y, 1, STAGE_REACH_Y, height, ROW_SEAMS, first_row, rows) &&
                            are_inside(x, 1, STAGE_REACH_X, width, COL_SEAMS, first_col, cols);
#if IS_SMALL
      if (is_plain && (WIDTH == 1 || (depth >= WIDTH && !READS_FIRST_OR_LAST_LINE))) {
        FOR_EACH_VECTOR {
          if (WIDTH > 1 && IS_CLEAR_OF_ENDS) {
            FOR_EACH_READ(STAGE, READ_INSIDE)
            UPDATE(STAGE, y, x, 0, false);
            FOR_EACH_RESULT(STAGE, WRITE)
          } else {
            FOR_EACH_READ(STAGE, READ_NEAR_ENDS)
            UPDATE(STAGE, y, x, 0, true);
            FOR_EACH_RESULT(STAGE, WRITE)
          }
        }
        continue;
      }
      FOR_EACH_READ(STAGE, FIND_LINE)
#endif
      FOR_EACH_VECTOR {
#if !IS_SMALL
        if (is_plain && IS_CLEAR_OF_ENDS) {
          FOR_EACH_READ(STAGE, READ_INSIDE)
          UPDATE(STAGE, y, x, 0, false);
          FOR_EACH_RESULT(STAGE, WRITE)
          continue;
        }
#endif
        FOR_EACH_READ(STAGE, READ_PADDED)
        UPDATE(STAGE, y, x, 0, true);
#if TAKES_TAPS
        if (has_taps) {
          FOR_EACH_TAPPED(TAP_RESULT)
        }
#endif
        if (depth >= WIDTH) {
          FOR_EACH_RESULT(STAGE, WRITE)
        } else {
          FOR_EACH_RESULT(STAGE, WRITE_SHORT)
        }
      }
    }
  }
}
