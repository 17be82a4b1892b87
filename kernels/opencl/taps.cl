// Sources and receivers. tap_table.cpp describes the table and the map. The generator defines
// SOURCES and RECEIVERS, their counts; RECORD, the reals for each step; and `stored`, which rounds a
// value as a field's type requires.

// Whether any of the 64 bands that `first` to `last` cross is marked.
INLINE bool crosses_band(ulong bands, uint shift, long first, long last, long size, bool wraps) {
  if (wraps) {
    last += wrapped(first, size) - first;
    first = wrapped(first, size);
    if (last >= size) return true;
  }
  const uint low = clamp(first, 0L, size - 1) >> shift, high = clamp(last, 0L, size - 1) >> shift;
  return bands >> low << (63 - (high - low)) != 0;
}

// These two may say yes where there is no tap, but never say no where there is one.
#define TOUCHES_TAPS(top, left, bottom, right)                                                       \
  (crosses_band(tap_map.s0, tap_map.s3 & 63, first_row + (top), first_row + (bottom)-1, rows, ROW_WRAPS) && \
   crosses_band(tap_map.s2, tap_map.s3 >> 8, first_col + (left), first_col + (right)-1, cols, COL_WRAPS))
#define IS_NEAR_TAPS(y, x, count) \
  ((tap_map.s1 >> (grid_row(first_row + (y), rows) & 63) & 1) && TOUCHES_TAPS(y, x, (y) + 1, (x) + (count)))

// Adds the sources to `count` cells of a field from (row, col) on, and then samples those of them
// that are from `first` up to `end`.
OUT_OF_LINE void tap(int field, real* cells, int count, long row, long col, long cols, int first,
                     int end, global long* table, long step) {
  global real* record = (global real*)(table + 3 * SOURCES + 10 * RECEIVERS) + step * RECORD;
  for (int i = 0; i < SOURCES; ++i, table += 3) {
    if (table[0] != field || table[1] != row) continue;
    for (long at = COL_WRAPS ? wrapped(table[2] - col, cols) : table[2] - col; at >= 0 && at < count; at += cols) {
      real lanes[WIDTH];
      CELLS_AT(private, lanes) = stored(field, cells[at] + record[i]);
      cells[at] = lanes[0];
    }
  }
  for (int i = 0; i < RECEIVERS && first < end; ++i, table += 10) {
    const long down = row - table[1], across = col + first - table[4];
    if (table[0] != field || down < 0 || down % table[3] != 0 || down / table[3] >= table[2]) continue;
    global real* samples = record + table[7] + down / table[3] * table[8];
    for (long k = across > 0 ? (across + table[6] - 1) / table[6] : 0; k < table[5]; ++k) {
      const long at = table[4] + k * table[6] - col;
      if (at >= end) break;
      samples[k * table[9]] = cells[at];
    }
  }
}

// `mine` is the box in which this work-item's cells are right at every step.
#define TAP(field, cells, count, y, x, level, mine)                                     \
  tap(field, cells, count, grid_row(first_row + (y), rows), first_col + (x), cols,      \
      max(max(owned.s1, (mine).s1) - (x), 0),                                           \
      (y) >= max(owned.s0, (mine).s0) && (y) < min(owned.s2, (mine).s2)                 \
          ? min(min(owned.s3, (mine).s3) - (x), count) : 0,                             \
      table, first_step + (level)-table_step)
