// Several steps in one pass, for CPUs. A work-item streams down a strip of the window, and
// keeps the last few rows of every time level in `lines`, which stays in the core's cache. Each level
// takes BATCH rows at a turn, so that most of what it reads is still in the first-level cache.
//
// The generator defines BATCH; LINES; LINE_CELLS, the most cells across a strip with its overlap;
// LAG<stage>, the rows by which its results trail the start of its step; and for each field:
//   WRITES<field>               how many versions of it each step makes
//   LINE_OF<field>(version, y)  the line that holds that row of that version
//   LINE_PAST<field>            the first of two lines for the rows past a constant top and bottom
// The window must be larger than the reach, so that an edge is reflected only once. It follows cpu_lines.cl.

// Room either side of a line for the cells past an edge.
#define PAD ((REACH_X + WIDTH - 1) / WIDTH * WIDTH)
#define LINE_AT(index) (lines[index] + PAD)
#define LINE(field, level, version, y) LINE_AT(LINE_OF##field((level) * WRITES##field + (version), (uint)(y)))

#define PREFETCH_INPUT(field) PREFETCH(in##field + (newest + BATCH) * pitch + start + at, 0);
#define PREFETCH_OUTPUT(field) PREFETCH(out##field + (newest - steps * REACH_Y) * pitch + start + at, 1);

// Writes the cells past the window's left and right edges. The line starts at column `start`.
INLINE void pad_line(real* line, int start, int end, int width, int4 modes, real4 values) {
  for (int i = 1; start == 0 && i <= REACH_X; ++i) {
    line[-i] = modes.z == CONSTANT ? values.z : line[folded(modes.z, i, width)];
    if (modes.z == ODD) line[-i] = -line[-i];
  }
  real* last = line + (width - 1 - start);
  for (int i = 1; end >= width && i <= REACH_X; ++i) {
    last[i] = modes.w == CONSTANT ? values.w : last[-folded(modes.w, i, width)];
    if (modes.w == ODD) last[i] = -last[i];
  }
}
#define PAD_LINE(field, line) pad_line(line, start, end, width, EDGES##field, EDGE_VALUES##field);

#define FILL_LINE(line, value) \
  for (int i = -PAD; i < cells + PAD; i += WIDTH) VECTOR_AT(LINE_AT(line) + i) = value;
#define FILL_LINES_PAST(field)                                    \
  if (EDGES##field.x == CONSTANT || EDGES##field.y == CONSTANT) { \
    FILL_LINE(LINE_PAST##field, EDGE_VALUES##field.x)             \
    FILL_LINE(LINE_PAST##field + 1, EDGE_VALUES##field.y)         \
    PAD_LINE(field, LINE_AT(LINE_PAST##field))                    \
    PAD_LINE(field, LINE_AT(LINE_PAST##field + 1))                \
  }
#define FETCH_ROW(field)                                                                    \
  {                                                                                         \
    real* line = LINE(field, 0, 0, newest);                                                 \
    global const real* row = in##field + newest * pitch + start;                            \
    for (int i = 0; i < cells; i += WIDTH) VECTOR_AT(line + i) = CELLS_AT(global, row + i); \
    PAD_LINE(field, line)                                                                   \
  }
#define FIND_LINE(i, field, dy, dx, dl, version)                                             \
  const real* from##i =                                                                  \
      EDGES##field.x == CONSTANT && y + (dy) < 0         ? LINE_AT(LINE_PAST##field)     \
      : EDGES##field.y == CONSTANT && y + (dy) >= height ? LINE_AT(LINE_PAST##field + 1) \
          : LINE(field, level, version, inside(y + (dy), height, EDGES##field.x, EDGES##field.y));
#define READ(i, field, dy, dx, dl, version)                                                         \
  realv read##i = SHIFTED(from##i + at, dx);                                                    \
  if ((EDGES##field.x == ODD && (dy) < 0 && y + (dy) < 0) ||                                    \
      (EDGES##field.y == ODD && (dy) > 0 && y + (dy) >= height))                                \
    read##i = are_end_values(start + at + (dx), width, EDGES##field.zw) ? read##i : -read##i;
#define FIND_TARGET(field, version) real* to##field = LINE(field, level, version, y);
#define WRITE(field, version) VECTOR_AT(to##field + at) = result##field;
#define TAP_ROW(field) \
  TAP(field, LINE(field, level + 1, 0, y), cells, y, start, level, (int4)(top, left, bottom, right));
#define PAD_TARGET(field, version) PAD_LINE(field, to##field)
#define SEND_ROW(field)                                                                        \
  {                                                                                            \
    const real* line = LINE(field, steps, 0, oldest) - start;                                  \
    global real* row = out##field + oldest * pitch;                                            \
    for (int x = left; x < right; x += WIDTH) CELLS_AT(global, row + x) = VECTOR_AT(line + x); \
  }

// Each stage trails the one before it by its reach.
#define ADVANCE(stage)                                            \
  {                                                               \
    const int lag = level * REACH_Y + LAG##stage;                 \
    const int y = newest - lag;                                   \
    if (y < max(top - steps * REACH_Y + lag, 0)) continue;        \
    if (y < height) {                                             \
      FOR_EACH_READ(stage, FIND_LINE)                             \
      FOR_EACH_RESULT(stage, FIND_TARGET)                         \
      for (int at = 0; at < cells; at += WIDTH) {                 \
        FOR_EACH_READ(stage, READ)                                \
        UPDATE(stage, y, start + at, level, true);                \
        FOR_EACH_RESULT(stage, WRITE)                             \
      }                                                           \
      if (stage == LAST_STAGE && IS_NEAR_TAPS(y, start, cells)) { \
        FOR_EACH_TAPPED(TAP_ROW)                                  \
      }                                                           \
      FOR_EACH_RESULT(stage, PAD_TARGET)                          \
    }                                                             \
  }

// The left of `target`, and `strip_cols`, are multiples of WIDTH.
kernel void fused_cpu(KERNEL_PARAMETERS, int4 target, int strip_rows, int strip_cols) {
  FIND_CELLS
  real lines[LINES][PAD + LINE_CELLS + PAD] __attribute__((aligned(WIDTH * REAL_BYTES)));
  const int top = target.x + get_group_id(1) * strip_rows;
  const int left = target.y + get_group_id(0) * strip_cols;
  const int bottom = min(top + strip_rows, target.z);
  const int right = min(left + strip_cols, target.w);
  const int start = max(left - steps * REACH_X, 0) / WIDTH * WIDTH;
  const int end = (min(right + steps * REACH_X, width) + WIDTH - 1) / WIDTH * WIDTH;
  const int cells = end - start;
  const int share = (cells / WIDTH + steps - 1) / steps * WIDTH;

  // Stray denormals in cells that do not count would still slow some CPUs.
  for (int line = 0; line < LINES; ++line) FILL_LINE(line, 0)
  FOR_EACH_FIELD(FILL_LINES_PAST)

  const int last = bottom + steps * REACH_Y;
  for (int first = max(top - steps * REACH_Y, 0); first < last; first += BATCH) {
    const int past = min(first + BATCH, last);
    for (int newest = first; newest < min(past, height); ++newest) {
      FOR_EACH_INPUT(FETCH_ROW)
    }
    for (int level = 0; level < steps; ++level) {
      for (int newest = first; newest < past; ++newest) {
        // The levels share out the prefetching, so that memory works while they compute.
        for (int at = level * share; at < min(cells, (level + 1) * share); at += WIDTH) {
          FOR_EACH_INPUT(PREFETCH_INPUT)
          FOR_EACH_OUTPUT(PREFETCH_OUTPUT)
        }
        FOR_EACH_STAGE(ADVANCE)
      }
    }
    for (int oldest = max(first - steps * REACH_Y, top); oldest < past - steps * REACH_Y; ++oldest) {
      FOR_EACH_OUTPUT(SEND_ROW)
    }
  }
}
