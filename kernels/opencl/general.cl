// One step of any stencil, at any reach. A work-item takes ITEM_ROWS rows of ITEM_COLS cells.

// The cells from (y, x) on, wherever they lie. Columns are padded last, so they win at corners.
OUT_OF_LINE realv padded(global const real* cells, int y, int x, int height, int width, long pitch,
                         JOIN(REAL, 4) edge_values) {
  global const real* row = cells + inside(y, height, TOP, BOTTOM) * pitch;
  real lanes[WIDTH];
  for (int i = 0; i < WIDTH; ++i, ++x) {
    lanes[i] = LEFT == CONSTANT && x < 0           ? edge_values.z
               : RIGHT == CONSTANT && x >= width   ? edge_values.w
               : TOP == CONSTANT && y < 0          ? edge_values.x
               : BOTTOM == CONSTANT && y >= height ? edge_values.y
                                                   : row[inside(x, width, LEFT, RIGHT)];
  }
  return CELLS_AT(private, lanes);
}

#define READ_INSIDE(i, field, dy, dx) \
  const realv read##i = CELLS_AT(global, in##field + (y + (dy)) * pitch + x + (dx));
#define READ_PADDED(i, field, dy, dx) \
  const realv read##i = padded(in##field, y + (dy), x + (dx), height, width, pitch, edge_values);
#define WRITE(field) CELLS_AT(global, out##field + y * pitch + x) = result##field;
#define COMPUTE(READ, keep) \
  FOR_EACH_READ(READ)       \
  UPDATE(y, x, 0, keep);    \
  FOR_EACH_OUTPUT(WRITE)
#define ROWS_ARE_INSIDE(first, count) ((first) >= REACH_Y && (first) + (count) + REACH_Y <= height)
#define COLS_ARE_INSIDE(first) ((first) >= REACH_X && (first) + WIDTH + REACH_X <= width)

// `target` is (top, left, bottom, right), with left a multiple of WIDTH.
kernel void general(KERNEL_PARAMETERS, int4 target, int groups_across) {
  const int group_row = get_group_id(0) / groups_across;
  const int group_col = get_group_id(0) % groups_across;
  const int top = target.x + group_row * ITEM_ROWS;
  const int left = target.y + (group_col * (int)get_local_size(0) + (int)get_local_id(0)) * ITEM_COLS;
  const int bottom = min(top + ITEM_ROWS, target.z);
  const int right = min(left + ITEM_COLS, target.w);

#if ITEM_COLS == 1
  // Unrolled rows share their loads, and keep more of them in flight.
  if (left < right && ROWS_ARE_INSIDE(top, ITEM_ROWS) && COLS_ARE_INSIDE(left)) {
#pragma unroll
    for (int i = 0; i < ITEM_ROWS; ++i) {
      const int y = top + i, x = left;
      COMPUTE(READ_INSIDE, 0)
    }
    return;
  }
#endif
  for (int y = top; y < bottom; ++y) {
    for (int x = left; x < right; x += WIDTH) {
      if (ITEM_COLS > 1 && ROWS_ARE_INSIDE(y, 1) && COLS_ARE_INSIDE(x)) {
        COMPUTE(READ_INSIDE, 0)
      } else {
        COMPUTE(READ_PADDED, is_fixed(y, x, height, width))
      }
    }
  }
}
