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

#define AXES (2 + VOLUME)
#define SOURCE_WORDS (1 + AXES)
#define RECEIVER_WORDS (2 + 4 * AXES)

// The index of a place among those from `spacing[0]` on, of which there are `spacing[1]`, `spacing[2]` apart. Else -1.
INLINE long index_among(global const long* spacing, long place) {
  const long beyond = place - spacing[0];
  return beyond < 0 || beyond % spacing[2] != 0 || beyond / spacing[2] >= spacing[1] ? -1 : beyond / spacing[2];
}

// Adds the sources to `count` cells of a field, and then samples those of them that are from `first` up to `end`.
// They lie from `start` on along the last axis, which has `length` cells. `line` has their place on the others.
OUT_OF_LINE void tap(int field, real* cells, int count, long2 line, long start, long length, int first,
                     int end, global long* table, long step) {
  global real* record = (global real*)(table + SOURCE_WORDS * SOURCES + RECEIVER_WORDS * RECEIVERS) + step * RECORD;
  for (int i = 0; i < SOURCES; ++i, table += SOURCE_WORDS) {
    if (table[0] != field || table[1] != line.x || (VOLUME && table[2] != line.y)) continue;
    const long ahead = table[AXES] - start;
    for (long at = COL_WRAPS && !VOLUME ? wrapped(ahead, length) : ahead; at >= 0 && at < count; at += length) {
      real lanes[WIDTH];
      CELLS_AT(private, lanes) = stored(field, cells[at] + record[i]);
      cells[at] = lanes[0];
    }
  }
  for (int i = 0; i < RECEIVERS && first < end; ++i, table += RECEIVER_WORDS) {
    if (table[0] != field) continue;
    const long outer = index_among(table + 1, line.x), inner = VOLUME ? index_among(table + 4, line.y) : 0;
    if (outer < 0 || inner < 0) continue;
    global const long* last = table + 3 * AXES - 2;
    global const long* steps = table + 3 * AXES + 2;
    global real* samples = record + steps[-1] + outer * steps[0] + inner * steps[1];
    const long beyond = start + first - last[0];
    for (long k = beyond > 0 ? (beyond + last[2] - 1) / last[2] : 0; k < last[1]; ++k) {
      const long at = last[0] + k * last[2] - start;
      if (at >= end) break;
      samples[k * steps[AXES - 1]] = cells[at];
    }
  }
}

// `mine` is the box in which this work-item's cells are right at every step.
#define TAP(field, cells, count, y, x, level, mine)                                     \
  tap(field, cells, count, (long2)grid_row(first_row + (y), rows), first_col + (x), cols, \
      max(max(owned.s1, (mine).s1) - (x), 0),                                           \
      (y) >= max(owned.s0, (mine).s0) && (y) < min(owned.s2, (mine).s2)                 \
          ? min(min(owned.s3, (mine).s3) - (x), count) : 0,                             \
      table, first_step + (level)-table_step)

// The same for cells from `along` on in a volume's line, of which those from `first` up to `end` are right.
#define HOLDS_LINE(box, y, x) ((y) >= (box).s0 && (y) < (box).s2 && (x) >= (box).s1 && (x) < (box).s3)
#define TAP_LINE(field, cells, count, y, x, along, level, mine, first, end)                                          \
  tap(field, cells, count,                                                                                           \
      (long2)(grid_row(first_row + (y), rows), COL_WRAPS ? wrapped(first_col + (x), cols) : first_col + (x)), along, \
      depth, max((first) - (along), 0),                                                                              \
      HOLDS_LINE(owned, y, x) && HOLDS_LINE(mine, y, x) ? min((end) - (along), count) : 0, table,                    \
      first_step + (level)-table_step)
