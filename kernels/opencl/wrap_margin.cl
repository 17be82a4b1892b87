// Fills a strip beside the `valid` cells of a window that runs on through a wrapped grid's repeats,
// from the same cells of the grid among those. Boxes are (top, left, bottom, right).

INLINE int valid_place(int at, int low, int high, int period) {
  if (at < low) return at + ((low - at - 1) / period + 1) * period;
  return at < high ? at : at - ((at - high) / period + 1) * period;
}

kernel void wrap_margin(global real* cells, long pitch, int4 valid, int4 strip, int2 period) {
  const int x = strip.y + get_global_id(0);
  if (x >= strip.w) return;
  const int from = valid_place(x, valid.y, valid.w, period.y);
  const int top = strip.x + get_global_id(1) * ITEM_ROWS;
  for (int y = top; y < min(top + ITEM_ROWS, strip.z); ++y)
    cells[y * pitch + x] = cells[valid_place(y, valid.x, valid.z, period.x) * pitch + from];
}
