// Several steps of a volume in one pass, for CPUs. A work-item streams through the planes of a beam of the window,
// and keeps the last few of every time level in `lines`, which stays in the core's cache. What it keeps of one
// plane is a sheet of BAND lines.
//
// The generator defines BAND; LINES; LINE_CELLS, the most cells along a beam's lines with their overlap;
// LAG<stage> and INSET<stage>, the planes by which its results trail the start of its step and the lines that
// they lose on each side; and for each field:
//   WRITES<field>                how many versions of it each step makes
//   SHEET_OF<field>(version, y)  the first line of the sheet that holds that plane of that version
//   LINE_PAST<field>             the first of four lines for those past constant edges
// The window must be larger than the reach, so that an edge is reflected only once. A line that wraps must be whole.
// It follows cpu_lines.cl.

// Room between two lines, for the cells past the ends of both.
#define GAP ((2 * REACH_L + WIDTH - 1) / WIDTH * WIDTH)
#define LINE_AT(index) (lines + GAP + (index) * (LINE_CELLS + GAP))
#define LINE(field, level, version, y, x) \
  LINE_AT(SHEET_OF##field((level) * WRITES##field + (version), (uint)(y)) + (x) - first_line)
// With one stage, the last level's lines are sent at once, and can all take one place.
#define NEW_LINE(field, version)                                            \
  (LAST_STAGE == 0 && level == steps - 1 ? LINE(field, steps, 0, 0, first_line) : LINE(field, level, version, y, x))

// Writes the cells past the ends of a line, of which this holds those from `start` up to `end`.
INLINE void pad_line(real* line, int start, int end, int depth, int2 modes, real2 values) {
  real* last = line + (depth - 1 - start);
  for (int i = 1; start == 0 && i <= REACH_L; ++i) {
    line[-i] = modes.x == CONSTANT ? values.x : modes.x == WRAP ? last[1 - i] : line[folded(modes.x, i, depth)];
    if (modes.x == ODD) line[-i] = -line[-i];
  }
  for (int i = 1; end >= depth && i <= REACH_L; ++i) {
    last[i] = modes.y == CONSTANT ? values.y : modes.y == WRAP ? line[i - 1] : last[-folded(modes.y, i, depth)];
    if (modes.y == ODD) last[i] = -last[i];
  }
}
#define PAD_LINE(field, line) pad_line(line, start, end, depth, ENDS##field, END_VALUES##field);

#define FILL_LINE_PAST(field, side)                                                                           \
  if (EDGES##field.s##side == CONSTANT) {                                                                     \
    for (int i = 0; i < cells; i += WIDTH) VECTOR_AT(LINE_AT(LINE_PAST##field + side) + i) = EDGE_VALUES##field.s##side; \
    PAD_LINE(field, LINE_AT(LINE_PAST##field + side))                                                         \
  }
#define FILL_LINES_PAST(field) \
  FILL_LINE_PAST(field, 0) FILL_LINE_PAST(field, 1) FILL_LINE_PAST(field, 2) FILL_LINE_PAST(field, 3)

// Lines lie without gaps in the window, so the cells after the last whole vector move one by one.
#define FETCH_LINE(field)                                                                      \
  {                                                                                            \
    real* line = LINE(field, 0, 0, newest, x);                                                 \
    global const real* from = LINE_IN(in##field, newest, x) + start;                           \
    int i = 0;                                                                                 \
    for (; i + WIDTH <= end - start; i += WIDTH) VECTOR_AT(line + i) = CELLS_AT(global, from + i); \
    for (; i < end - start; ++i) line[i] = from[i];                                            \
    PAD_LINE(field, line)                                                                      \
  }
#define SEND_LINE(field)                                                                  \
  {                                                                                       \
    const real* line = NEW_LINE(field, WRITES##field) - start;                            \
    global real* to = LINE_IN(out##field, y, x);                                          \
    int i = front;                                                                        \
    for (; i + WIDTH <= back; i += WIDTH) CELLS_AT(global, to + i) = VECTOR_AT(line + i); \
    for (; i < back; ++i) to[i] = line[i];                                                \
  }

// The sides are padded after the top and the bottom, and the line's ends last, so those win at corners.
#define IS_ABOVE(dy) ((dy) < 0 && y + (dy) < 0)
#define IS_BELOW(dy) ((dy) > 0 && y + (dy) >= height)
#define IS_LEFT(dx) ((dx) < 0 && x + (dx) < 0)
#define IS_RIGHT(dx) ((dx) > 0 && x + (dx) >= width)
#define IS_PAST_TOP_OR_BOTTOM(field, dy, mode) \
  ((EDGES##field.s0 == mode && IS_ABOVE(dy)) || (EDGES##field.s1 == mode && IS_BELOW(dy)))
#define IS_PAST_SIDE(field, dx, mode) ((EDGES##field.s2 == mode && IS_LEFT(dx)) || (EDGES##field.s3 == mode && IS_RIGHT(dx)))
#define FIND_LINE(i, field, dy, dx, dl, version)                                                                \
  const real* from##i =                                                                                         \
      IS_PAST_SIDE(field, dx, CONSTANT)            ? LINE_AT(LINE_PAST##field + 2 + ((dx) > 0))                 \
      : IS_PAST_TOP_OR_BOTTOM(field, dy, CONSTANT) ? LINE_AT(LINE_PAST##field + ((dy) > 0))                     \
          : LINE(field, level, version, (dy) == 0 ? y : inside(y + (dy), height, EDGES##field.s0, EDGES##field.s1), \
                 (dx) == 0 ? x : inside(x + (dx), width, EDGES##field.s2, EDGES##field.s3));                    \
  const bool negates##i = !IS_PAST_SIDE(field, dx, CONSTANT) &&                                                 \
                          IS_PAST_TOP_OR_BOTTOM(field, dy, ODD) != IS_PAST_SIDE(field, dx, ODD);
#define READ(i, field, dy, dx, dl, version)  \
  realv read##i = SHIFTED(from##i + at, dl); \
  if (negates##i) read##i = are_end_values(along + (dl), depth, ENDS##field) ? read##i : -read##i;
#define FIND_TARGET(field, version) real* to##field = NEW_LINE(field, version);
#define WRITE(field, version) VECTOR_AT(to##field + at) = result##field;
#define PAD_TARGET(field, version) PAD_LINE(field, to##field)
#if SOURCES + RECEIVERS > 0
#define TAP_RESULTS                \
  if (IS_NEAR_TAPS(y, x, 1)) {     \
    FOR_EACH_TAPPED(TAP_NEW_LINE)  \
  }
#define TAP_NEW_LINE(field)                                                                                   \
  TAP_LINE(field, NEW_LINE(field, WRITES##field), end - start, y, x, start, level, (int4)(top, left, bottom, right), \
           front, back);
#else
#define TAP_RESULTS
#endif

// The levels share out the prefetching of the next plane, so that memory works while they compute.
#define PREFETCH_INPUT(field) PREFETCH(LINE_IN(in##field, newest + 1, x) + start + at, 0);
#define PREFETCH_OUTPUT(field) PREFETCH(LINE_IN(out##field, newest + 1 - steps * REACH_Y, x) + start + at, 1);

#define ADVANCE(stage)                                                                     \
  {                                                                                        \
    const int lag = level * REACH_Y + LAG##stage;                                          \
    const int y = newest - lag;                                                            \
    const int margin = (steps - level) * REACH_X - INSET##stage;                           \
    if (y < max(top - steps * REACH_Y + lag, 0)) break;                                    \
    for (int x = max(left - margin, 0); y < height && x < min(right + margin, width); ++x) { \
      for (int at = level * share; stage == 0 && at < min(cells, (level + 1) * share); at += WIDTH) { \
        FOR_EACH_INPUT(PREFETCH_INPUT)                                                     \
        FOR_EACH_OUTPUT(PREFETCH_OUTPUT)                                                   \
      }                                                                                    \
      FOR_EACH_READ(stage, FIND_LINE)                                                      \
      FOR_EACH_RESULT(stage, FIND_TARGET)                                                  \
      for (int at = 0; at < cells; at += WIDTH) {                                          \
        const int along = start + at;                                                      \
        FOR_EACH_READ(stage, READ)                                                         \
        UPDATE(stage, y, x, level, true);                                                  \
        FOR_EACH_RESULT(stage, WRITE)                                                      \
      }                                                                                    \
      if (stage == LAST_STAGE) {                                                           \
        TAP_RESULTS                                                                        \
      }                                                                                    \
      FOR_EACH_RESULT(stage, PAD_TARGET)                                                   \
      if (stage == LAST_STAGE && level == steps - 1) {                                     \
        FOR_EACH_OUTPUT(SEND_LINE)                                                         \
      }                                                                                    \
    }                                                                                      \
  }

// A beam has `beam.x` planes of `beam.y` lines, and `beam.z` cells of each, which is a multiple of WIDTH.
kernel void fused_cpu_volume(KERNEL_PARAMETERS, int4 target, int4 beam) {
  FIND_CELLS
  real lines[GAP + LINES * (LINE_CELLS + GAP)] __attribute__((aligned(WIDTH * REAL_BYTES)));
  const int parts = (depth + beam.z - 1) / beam.z;
  const int top = target.x + get_group_id(1) * beam.x;
  const int left = target.y + get_group_id(0) / parts * beam.y;
  const int front = get_group_id(0) % parts * beam.z;
  const int bottom = min(top + beam.x, target.z);
  const int right = min(left + beam.y, target.w);
  const int back = min(front + beam.z, depth);
  const int first_line = max(left - steps * REACH_X, 0);
  const int start = max(front - steps * REACH_L, 0) / WIDTH * WIDTH;
  const int end = min((back + steps * REACH_L + WIDTH - 1) / WIDTH * WIDTH, depth);
  const int cells = (end - start + WIDTH - 1) / WIDTH * WIDTH;
  const int share = (cells / WIDTH + steps - 1) / steps * WIDTH;

  // Stray denormals in cells that do not count would still slow some CPUs.
  for (int i = 0; i < GAP + LINES * (LINE_CELLS + GAP); i += WIDTH) VECTOR_AT(lines + i) = 0;
  FOR_EACH_FIELD(FILL_LINES_PAST)

  for (int newest = max(top - steps * REACH_Y, 0); newest < bottom + steps * REACH_Y; ++newest) {
    for (int x = first_line; newest < height && x < min(right + steps * REACH_X, width); ++x) {
      FOR_EACH_INPUT(FETCH_LINE)
    }
    for (int level = 0; level < steps; ++level) {
      FOR_EACH_STAGE(ADVANCE)
    }
  }
}
