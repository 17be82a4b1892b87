// The kernel for any list of terms. It follows fold.cl. A work-item has ITEM_ROWS rows of ITEM_COLS
// cells, and takes CELLS rows at once, which keeps several loads in flight. Rows that are `step_down`
// apart read much the same cells, so they are taken one after another.

#define WRITE_PLANE(plane) \
  if (HAS_PLANE(plane)) EACH_CELL if (is_wanted[c]) CELLS_AT(global, out##plane + item.at[c]) = RESULT(plane);

kernel void fold(FOLD_PARAMETERS) {
  const source first = SOURCE(a, TERMS), second = SOURCE(b, TERMS + a_count);
  const int row_stride = max(step_down, 1);
  const int rows_in_lap = (cells.z - cells.x + row_stride - 1) / row_stride;
  const int left = cells.y + ITEM_COL * ITEM_COLS;
  const int end = min((ITEM_ROW + 1) * ITEM_ROWS, rows_in_lap * row_stride);
  for (int turn = ITEM_ROW * ITEM_ROWS; turn < end; turn += CELLS) {
    long starts[CELLS];
    bool is_wanted[CELLS];
    EACH_CELL {
      const int y = cells.x + (row_stride == 1 ? turn + c : (turn + c) % rows_in_lap * row_stride + (turn + c) / rows_in_lap);
      is_wanted[c] = turn + c < end && y < cells.z;
      starts[c] = min(y, cells.z - 1) * pitch;
    }
    for (int x = left; x < min(left + ITEM_COLS, cells.w); x += WIDTH) {
      places item = {.pitch = pitch};
      realv results[3][CELLS];
      EACH_CELL item.at[c] = starts[c] + x;
      fold_cells(results, first, second, item, number);
      EACH_PLANE(WRITE_PLANE)
    }
  }
}
