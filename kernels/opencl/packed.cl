// Stage STAGE of one step, on a grid so narrow that its rows lie without gaps and a vector spans
// several. A work-item takes ITEM_COLS cells in the order of memory.

// The column that stands in for one at any distance past a side.
INLINE int column_for(int col, int4 modes) {
  return modes.z == WRAP ? wrapped(col, PACKED_COLS) : inside(col, PACKED_COLS, modes.z, modes.w);
}

// The cells `dx` to the right of those at `own`, which are in the columns `xs`. All but the selects
// is settled by the compiler.
INLINE realv beside(global const real* own, flagv xs, int dx, int4 modes, real4 values) {
  realv cells = CELLS_AT(global, own + dx);
#pragma unroll
  for (int col = 0; col < PACKED_COLS; ++col) {
    if (col + dx >= 0 && col + dx < PACKED_COLS) continue;
    realv other = modes.z == CONSTANT && dx < 0   ? (realv)values.z
                  : modes.w == CONSTANT && dx > 0 ? (realv)values.w
                                                  : CELLS_AT(global, own + column_for(col + dx, modes) - col);
    if (is_negated(col + dx, PACKED_COLS, modes.z, modes.w)) other = -other;
    cells = xs == (flagv)col ? other : cells;
  }
  return cells;
}

// The same near the window's top or bottom. Columns are padded last, so they win at corners.
OUT_OF_LINE realv padded(global const real* cells, long at, int dy, int dx, int height, int4 modes, real4 values) {
  real lanes[WIDTH];
  for (int i = 0; i < WIDTH; ++i) {
    const int row = (at + i) / PACKED_COLS + dy, col = (at + i) % PACKED_COLS + dx;
    lanes[i] = modes.z == CONSTANT && col < 0              ? values.z
               : modes.w == CONSTANT && col >= PACKED_COLS ? values.w
               : modes.x == CONSTANT && row < 0            ? values.x
               : modes.y == CONSTANT && row >= height      ? values.y
                   : cells[(long)inside(row, height, modes.x, modes.y) * PACKED_COLS + column_for(col, modes)];
    const bool is_side_value = (modes.z == CONSTANT && col < 0) || (modes.w == CONSTANT && col >= PACKED_COLS);
    if (!is_side_value && is_negated(row, height, modes.x, modes.y) != is_negated(col, PACKED_COLS, modes.z, modes.w))
      lanes[i] = -lanes[i];
  }
  return CELLS_AT(private, lanes);
}

#define MARGIN ((STAGE_REACH_Y + 1L) * PACKED_COLS + STAGE_REACH_X)
#define READ_INSIDE(i, field, dy, dx, dl, version)                                                \
  const realv read##i = beside(in##field + at + (dy) * (long)PACKED_COLS, TO_FLAG(LANE_COLS), dx, \
                               EDGES##field, EDGE_VALUES##field);
#define READ_PADDED(i, field, dy, dx, dl, version) \
  const realv read##i = padded(in##field, at, dy, dx, height, EDGES##field, EDGE_VALUES##field);
#define WRITE(field, version) CELLS_AT(global, out##field + at) = result##field;
#define WRITE_PART(field, version)                                               \
  {                                                                              \
    real lanes[WIDTH];                                                           \
    CELLS_AT(private, lanes) = result##field;                                    \
    for (int i = 0; i < WIDTH && at + i < end; ++i) out##field[at + i] = lanes[i]; \
  }

kernel void packed(KERNEL_PARAMETERS, int4 target) {
  const long first = (long)target.x * PACKED_COLS + (long)get_global_id(0) * ITEM_COLS;
  const long end = min(first + ITEM_COLS, (long)target.z * PACKED_COLS);
  const long inner_end = min(end, (long)height * PACKED_COLS - MARGIN);
  for (long at = first; at < end; at += WIDTH) {
    const int y = (ulong)at / PACKED_COLS, x = (ulong)at % PACKED_COLS;
    if (at >= MARGIN && at + WIDTH <= inner_end) {
      FOR_EACH_READ(STAGE, READ_INSIDE)
      UPDATE(STAGE, y, x, 0, true);
      FOR_EACH_RESULT(STAGE, WRITE)
    } else {
      FOR_EACH_READ(STAGE, READ_PADDED)
      UPDATE(STAGE, y, x, 0, true);
      FOR_EACH_RESULT(STAGE, WRITE_PART)
    }
  }
}
