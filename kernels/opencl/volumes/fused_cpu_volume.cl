// One or more steps of a volume in one pass, for CPUs. A work-item streams through the planes of a beam of the window,
// and keeps the last few of every time level in sheets, which stay in the core's cache. It follows cpu_sheets.cl, and
// skips any output that is null.
//
// The generator defines SHEETS, FIELDS and MOST_STEPS; LAG<stage> and INSET<stage>, the planes by which its results
// trail the start of its step and the lines that they lose on each side; and:
//   FOR_EACH_FETCHED(X)   X(field, lag, inset) for the inputs that are copied into sheets
//   FOR_EACH_IN_PLACE(X)  X(field) for the others, which need no padding
//   IS_IN_PLACE<field>
//   WRITES<field>         how many versions of it each step makes
//   READ_REACH<field>     as in `padding`
//   rings<field>          the sheets of each version

#define RING(field, level, version) rings##field[(level) * WRITES##field + (version)]
#define SHEET(field, level, version, y) sheet_in(sheets, RING(field, level, version), y)
// The lines that are still needed after losing `inset` on each side, with those past the window's sides.
#define LINES_LEFT(inset) ((int2)(left - steps * REACH_X + (inset), right + steps * REACH_X - (inset)))
#define IS_NEEDED(lag) (newest - (lag) >= max(top - steps * REACH_Y + (lag), 0))
#define FOR_EACH_LINE for (int x = max(lines.x, 0); y < height && x < min(lines.y, width); ++x)

#define DEFINE_PAD_PLANE(field)                                                                 \
  OUT_OF_LINE void pad_plane##field(real* sheets, int2 ring, int y, int2 lines, holding held) { \
    pad_plane(sheets, ring, y, lines, held, PADDING(field));                                    \
  }
FOR_EACH_FIELD(DEFINE_PAD_PLANE)
// A smaller ring is of a version that needs no padding.
#define PAD_PLANE(field, level, version)                       \
  if (RING(field, level, version).y > 2 * READ_REACH##field.x) \
    pad_plane##field(sheets, RING(field, level, version), y, lines, held);

#define FETCH(field, lag, inset)                                                                       \
  if (IS_NEEDED(lag)) {                                                                                \
    const int y = newest - lag;                                                                        \
    const int2 lines = LINES_LEFT(inset);                                                              \
    real* sheet = SHEET(field, 0, 0, y);                                                               \
    FOR_EACH_LINE fetch_cells(line_in(sheet, held, x), LINE_IN(in##field, y, x) + start, end - start); \
    PAD_PLANE(field, 0, 0)                                                                             \
  }

// Each vector that is computed prefetches a little, so that memory works meanwhile. Of a field that is fetched, a line
// takes a piece of a line of the next plane. Of one that is read in place, it takes the line after it.
#define FIND_NEXT_FETCH(field, lag, inset)                                                                           \
  const int line_ahead##field = min(max(LINES_LEFT(inset).x, 0) + lines_ahead, min(LINES_LEFT(inset).y, width) - 1); \
  global const char* ahead##field =                                                                                  \
      (global const char*)(LINE_IN(in##field, newest + 1 - lag, line_ahead##field) + start) + piece * piece_bytes;
#define PREFETCH_FETCHED(field, lag, inset) PREFETCH(ahead##field + prefetched, 0);
#define FIND_NEXT_IN_PLACE(field) \
  global const real* ahead##field = x + 1 < lines.y ? LINE_IN(in##field, y, x + 1) : LINE_IN(in##field, y + 1, lines.x);
#define PREFETCH_IN_PLACE(field) PREFETCH(ahead##field + start + at, 0);

#define FIND_SHEET(i, field, dy, dx, dl, version) const real* from##i = SHEET(field, level, version, y + (dy));
#define READ(i, field, dy, dx, dl, version)                                                            \
  const realv read##i = IS_IN_PLACE##field && version == 0                                             \
                            ? cells_before_end(LINE_IN(in##field, y, x) + start + at, cells_left - at) \
                            : SHIFTED(from##i + (in_sheet + at + (dx) * LINE_PITCH + (dl) / WIDTH * WIDTH), (dl) % WIDTH);
#define FIND_TARGET(field, version) real* sheet##field = SHEET(field, level, version, y);
// The very last lines are only sent, so a field needs room for just one.
#define FIND_NEW_LINE(field, version) real* to##field = is_last ? last_lines + field * LINE_PITCH : sheet##field + in_sheet;
#define WRITE(field, version) VECTOR_AT(to##field + at) = result##field;
#define STREAM(field, version) \
  if (out##field) stream_vector(LINE_IN(out##field, y, x) + start + at, result##field);
#define SEND_LINE(field, version)                                                                                       \
  if (version == WRITES##field && level == steps - 1 && out##field && y >= top && y < bottom && x >= left && x < right) \
    send_cells(LINE_IN(out##field, y, x) + front, to##field + (front - start), back - front, is_large);
#define FINISH_PLANE(field, version) PAD_PLANE(field, level, version)
#if SOURCES + RECEIVERS > 0
#define TAP_RESULT(field, version) \
  if (is_tapped(field)) TAP_LINE(field, to##field, end - start, y, x, start, level, (int4)(top, left, bottom, right), front, back);
#define OR_IS(tapped) || tapped == candidate
INLINE bool is_tapped(int candidate) { return false FOR_EACH_TAPPED(OR_IS); }
#else
#define TAP_RESULT(field, version)
#endif

#define ADVANCE(stage)                                                                                 \
  {                                                                                                    \
    const int lag = level * REACH_Y + LAG##stage;                                                      \
    if (!IS_NEEDED(lag)) break;                                                                        \
    const int y = newest - lag;                                                                        \
    const int2 lines = LINES_LEFT(level * REACH_X + INSET##stage);                                     \
    const bool is_last = stage == LAST_STAGE && level == steps - 1;                                    \
    FOR_EACH_READ(stage, FIND_SHEET)                                                                   \
    FOR_EACH_RESULT(stage, FIND_TARGET)                                                                \
    FOR_EACH_LINE {                                                                                    \
      const long in_sheet = (long)(x - held.first_line) * LINE_PITCH;                                  \
      const long cells_left = CELLS_IN((height - 1 - y) * pitch + width - x) - start;                  \
      const bool has_taps = stage == LAST_STAGE && IS_NEAR_TAPS(y, x, 1);                              \
      const bool streams = is_last && can_stream && !has_taps;                                         \
      FOR_EACH_FETCHED(FIND_NEXT_FETCH)                                                                \
      FOR_EACH_IN_PLACE(FIND_NEXT_IN_PLACE)                                                            \
      FOR_EACH_RESULT(stage, FIND_NEW_LINE)                                                            \
      for (long at = is_last ? front - start : 0, prefetched = 0; at < (is_last ? back : end) - start; \
           at += WIDTH, prefetched += prefetch_stride) {                                               \
        const int along = start + at;                                                                  \
        FOR_EACH_FETCHED(PREFETCH_FETCHED)                                                             \
        FOR_EACH_IN_PLACE(PREFETCH_IN_PLACE)                                                           \
        FOR_EACH_READ(stage, READ)                                                                     \
        UPDATE(stage, y, x, level, true);                                                              \
        if (streams) {                                                                                 \
          FOR_EACH_RESULT(stage, STREAM)                                                               \
        } else {                                                                                       \
          FOR_EACH_RESULT(stage, WRITE)                                                                \
        }                                                                                              \
      }                                                                                                \
      if (++piece == pieces) piece = 0, ++lines_ahead;                                                 \
      if (streams) continue;                                                                           \
      if (has_taps) {                                                                                  \
        FOR_EACH_RESULT(stage, TAP_RESULT)                                                             \
      }                                                                                                \
      FOR_EACH_RESULT(stage, SEND_LINE)                                                                \
    }                                                                                                  \
    if (!is_last) {                                                                                    \
      FOR_EACH_RESULT(stage, FINISH_PLANE)                                                             \
    }                                                                                                  \
  }

#define OR_ADDRESS(field) | (size_t)out##field

// A beam has `beam.x` planes of `beam.y` lines, and `beam.z` cells of each, which is a multiple of WIDTH.
kernel void fused_cpu_volume(KERNEL_PARAMETERS, int4 target, int4 beam, int is_large) {
  FIND_CELLS
  if (MOST_STEPS == 1) steps = 1;
  real storage[GAP + (SHEETS * BAND + FIELDS) * LINE_PITCH] __attribute__((aligned(WIDTH * REAL_BYTES)));
  real* sheets = storage + GAP;
  real* last_lines = sheets + SHEETS * BAND * LINE_PITCH;
  const int parts = (depth + beam.z - 1) / beam.z;
  const int top = target.x + get_group_id(1) * beam.x;
  const int left = target.y + get_group_id(0) / parts * beam.y;
  const int front = get_group_id(0) % parts * beam.z;
  const int bottom = min(top + beam.x, target.z);
  const int right = min(left + beam.y, target.w);
  const int back = min(front + beam.z, depth);
  const int start = max(front - steps * REACH_L, 0) / WIDTH * WIDTH;
  const int end = min((back + steps * REACH_L + WIDTH - 1) / WIDTH * WIDTH, depth);
  const holding held = {left - steps * REACH_X, start, end, height, width, depth};
  const int held_lines = right - left + 2 * steps * REACH_X;
  const int computed_lines = (right - left + (steps - 1) * REACH_X) * steps * (LAST_STAGE + 1);
  const int pieces = clamp(computed_lines / held_lines, 1, 16);
  const int piece_bytes = (end - start) * REAL_BYTES / pieces;
  const int prefetch_stride = (WIDTH * REAL_BYTES + pieces - 1) / pieces;
  const bool can_stream = is_large && (depth * REAL_BYTES FOR_EACH_OUTPUT(OR_ADDRESS)) % (WIDTH * REAL_BYTES) == 0;

  clear_round_lines(sheets, held_lines, end - start);
  for (int newest = max(top - steps * REACH_Y, 0); newest < bottom + steps * REACH_Y; ++newest) {
    FOR_EACH_FETCHED(FETCH)
    int lines_ahead = 0, piece = 0;
    for (int level = 0; level < steps; ++level) {
      FOR_EACH_STAGE(ADVANCE)
    }
  }
  finish_streaming();
}
