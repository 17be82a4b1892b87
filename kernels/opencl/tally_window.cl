// Adds the cells of `owned` to a stop test's totals, after a launch of one step. A work-item takes
// ITEM_ROWS rows of ITEM_COLS cells. NOW<field> names the buffer with that field's latest cells.

#define LOAD_CELL(field) \
  const real now##field = NOW##field[y * pitch + x], before##field = in##field[y * pitch + x];

kernel void tally_window(KERNEL_PARAMETERS TOTALS_PARAMETERS, int groups_across) {
  const int top = owned.x + get_group_id(0) / groups_across * ITEM_ROWS;
  const int item = get_group_id(0) % groups_across * get_local_size(0) + get_local_id(0);
  const int left = owned.y + item * ITEM_COLS;
  totals own = {0};
  for (int y = top; y < min(top + ITEM_ROWS, owned.z); ++y) {
    for (int x = left; x < min(left + ITEM_COLS, owned.w); ++x) {
      FOR_EACH_TALLIED(LOAD_CELL)
      TALLY(y, x);
    }
  }
  FOR_EACH_TOTAL(SEND_TOTAL)
}
