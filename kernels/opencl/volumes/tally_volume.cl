// As tally_window.cl, for a volume. It follows volume_items.cl.

// Lines lie without gaps, so a whole vector could end past the buffer.
INLINE realv cells_before_end(global const real* line, int along, int depth) {
  if (along + WIDTH <= depth) return CELLS_AT(global, line + along);
  real lanes[WIDTH];
  for (int i = 0; i < WIDTH; ++i) lanes[i] = line[min(along + i, depth - 1)];
  return CELLS_AT(private, lanes);
}

#define LOAD_CELLS(field)                                                             \
  const realv now##field = cells_before_end(LINE_IN(NOW##field, y, x), along, depth), \
              before##field = cells_before_end(LINE_IN(in##field, y, x), along, depth);

kernel void tally_volume(KERNEL_PARAMETERS TOTALS_PARAMETERS ITEM_PARAMETERS) {
  FIND_CELLS
  DECLARE_TOTALS
  FIND_ITEM(owned)
  for (int y = top; y < bottom; ++y) {
    for (int x = left; x < right; ++x) {
      for (int along = first; along < end; along += WIDTH) {
        FOR_EACH_TALLIED(LOAD_CELLS)
        TALLY(y, x, TO_FLAG(along + LANES) < (flagv)depth);
      }
    }
  }
  SEND_TOTALS
}
