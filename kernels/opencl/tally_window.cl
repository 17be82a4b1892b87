// Adds the cells of `owned` to the totals. A work-item takes ITEM_ROWS rows of ITEM_COLS cells.
// NOW<field> names the buffer with that field's latest cells.

#define LOAD_CELLS(field)                                                \
  const realv now##field = CELLS_AT(global, NOW##field + y * pitch + x), \
              before##field = CELLS_AT(global, in##field + y * pitch + x);

kernel void tally_window(KERNEL_PARAMETERS TOTALS_PARAMETERS, int groups_across) {
  FIND_CELLS
  DECLARE_TOTALS
  const int top = owned.x + get_group_id(0) / groups_across * ITEM_ROWS;
  const int item = get_group_id(0) % groups_across * get_local_size(0) + get_local_id(0);
  const int left = (owned.y & -WIDTH) + item * ITEM_COLS;
  const int bottom = left < owned.w ? min(top + ITEM_ROWS, owned.z) : top;
#if ITEM_COLS == 1
#pragma unroll 4
#endif
  for (int y = top; y < bottom; ++y) {
    for (int x = left; x < (ITEM_COLS == 1 ? left + 1 : min(left + ITEM_COLS, owned.w)); x += WIDTH) {
      const flagv xs = TO_FLAG(x + LANES);
      FOR_EACH_TALLIED(LOAD_CELLS)
      TALLY(y, x, WIDTH == 1 ? (flagv)1 : (xs >= (flagv)owned.y) & (xs < (flagv)owned.w));
    }
  }
  SEND_TOTALS
}
