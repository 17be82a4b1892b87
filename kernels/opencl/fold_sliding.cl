// A GPU's kernels for terms that lie at equal steps along a line. It follows fold.cl. A work-item takes
// CELLS cells at the same steps, and slides their terms through its registers.

#if STAGED

// Neighbours along a row. A work-item's loads would be scattered, so its group copies the row's
// cells in and out together. CELLS is odd, which keeps work-items to different banks.
#define GROUP_CELLS (GROUP_COLS * CELLS)
#define SLACK (2 * CELLS)
#define WRITE_PLANE(plane)                                                                                                   \
  if (HAS_PLANE(plane)) {                                                                                                    \
    barrier(CLK_LOCAL_MEM_FENCE);                                                                                            \
    EACH_CELL copy[lane * CELLS + c] = RESULT(plane);                                                                        \
    barrier(CLK_LOCAL_MEM_FENCE);                                                                                            \
    EACH_CELL if (c * GROUP_COLS < width - lane) (out##plane + corner + lane)[c * GROUP_COLS] = copy[lane + c * GROUP_COLS]; \
  }

__attribute__((reqd_work_group_size(GROUP_COLS, 1, 1)))
kernel void fold(FOLD_PARAMETERS) {
  local real room[GROUP_CELLS + LONGEST_LINE + 2 * SLACK];
  local real* copy = room + SLACK;
  const int lane = get_local_id(0);
  const int left = cells.y + (ITEM_COL - lane) * CELLS;
  const int width = min(GROUP_CELLS, cells.w - left);
  const long corner = (cells.x + ITEM_ROW) * pitch + left;
  const int before = FIRST_TERM ? a_count - 1 : 0;
  global const real* line = a0 + corner + TERMS[0].dx - before;
  const int length = before + width + a_count - 1;
  // All the loads of a turn are in flight together.
  for (int i = lane; i < length; i += GROUP_CELLS + GROUP_COLS) {
    real loaded[CELLS + 1];
    UNROLLED for (int c = 0; c <= CELLS; ++c) if (c * GROUP_COLS < length - i) loaded[c] = (line + i)[c * GROUP_COLS];
    UNROLLED for (int c = 0; c <= CELLS; ++c) if (c * GROUP_COLS < length - i) (copy + i)[c * GROUP_COLS] = loaded[c];
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  const source first = {copy + before, copy, copy, TERMS, a_count, true, 1}, none = {copy, copy, copy, TERMS, 0, true, 1};
  const places item = {{lane * CELLS}, pitch, 1, CELLS};
  real results[3][CELLS] = {0};
  if (lane * CELLS < width) fold_cells(results, first, none, item, number);
  EACH_PLANE(WRITE_PLANE)
}

#else

#define WRITE_PLANE(plane)                        \
  if (HAS_PLANE(plane)) {                         \
    global real* cell = out##plane + item.at[0];  \
    EACH_CELL {                                   \
      if (c < item.wanted) *cell = RESULT(plane); \
      cell += item.stride;                        \
    }                                             \
  }

// A line is cut into laps of CELLS steps, and a lap has a work-item for each cell of its first step.
// Those of one group follow one another from lap to lap, so that they share most of their terms.
__attribute__((reqd_work_group_size(GROUP_ROWS * GROUP_COLS, 1, 1)))
kernel void fold(FOLD_PARAMETERS) {
  const source first = SOURCE(a, TERMS), second = SOURCE(b, TERMS + a_count);
  const int step = step_down + step_across;
  int y = cells.x, x = cells.y;
  if (step_down > 0) {
    const int laps = (cells.z - cells.x + CELLS * step - 1) / (CELLS * step);
    if (ITEM_ROW >= laps * step) return;
    y += ITEM_ROW % laps * CELLS * step + ITEM_ROW / laps;
    x += ITEM_COL;
  } else {
    const int in_row = (int)get_group_id(0) % groups_across * GROUP_ROWS * GROUP_COLS + (int)get_local_id(0);
    y += (int)get_group_id(0) / groups_across;
    x += in_row / step * CELLS * step + in_row % step;
  }
  if (y >= cells.z || x >= cells.w) return;
  const int to_end = step_down > 0 ? cells.z - y : cells.w - x;
  const places item = {{y * pitch + x}, pitch, step_down * pitch + step_across, min(CELLS, (to_end + step - 1) / step)};
  real results[3][CELLS];
  fold_cells(results, first, second, item, number);
  EACH_PLANE(WRITE_PLANE)
}

#endif
