// DEPTH steps of a volume in one pass, for GPUs, for one stage that looks no farther than the next cell. A work-group
// streams through the planes of a beam of the window. Each of its WARPS warps takes ROWS lines, and each lane
// CELLS cells of those, which it holds in registers for three planes of every time level. The cells round that
// patch come from the other warps through local memory, and from the next lanes by shuffles if there are any.
//
// It follows shuffles.cl. The generator defines those four and:
//   OVERLAP                the cells that two beams share at each end of their lines
//   LINE_WRAPS             whether beams run on through the repeats of their lines
//   ALIGNED                whether every line is whole lanes long
//   FOR_EACH_SHARED(X)     X(field, its slot in local memory, the plane that it trades, whether it trades
//                          the cells beside a patch, and whether those at its corners)
//   SLOTS                  how many those are
// The window must be larger than the reach, so that an edge is reflected only once.

#define WARP 32
#define LINES (WARPS * ROWS)
#define LINE_CELLS (WARP * CELLS)
typedef JOIN(REAL, CELLS) cellsv;

// Arrays stay in registers only if their loops are unrolled. PoCL 7 miscompiles unrolled barriers.
#define UNROLLED _Pragma("unroll")
#if defined(__x86_64__) || defined(__aarch64__)
#define UNROLLED_ON_GPU _Pragma("nounroll")
#define PERIOD 1
#else
#define UNROLLED_ON_GPU UNROLLED
#define PERIOD 3
#endif
#define FOR_EACH_ROW UNROLLED for (int r = 0; r < ROWS; ++r)
#define FOR_EACH_CELL FOR_EACH_ROW UNROLLED for (int c = 0; c < CELLS; ++c)
#define FOR_EACH_CELL_AND_RIM UNROLLED for (int r = -1; r <= ROWS; ++r) UNROLLED for (int c = -1; c <= CELLS; ++c)

// `dy` counts from the plane that the level computes.
#define HELD(field, dy, r, c) held##field[level][1 + (dy)][1 + (r)][1 + (c)]
#define DECLARE_INPUT(field) real held##field[DEPTH][3][ROWS + 2][CELLS + 2] = {0}, loaded##field[ROWS][CELLS];
#define DECLARE_FRESH(field) real fresh##field[ROWS][CELLS] = {0};

// Cells outside the window are read from its edge. No cell that counts depends on them.
#define LINE_TO_LOAD(field, y, r) LINE_IN(in##field, clamp(y, 0, height - 1), clamp(own_x + (r), 0, width - 1))
#if ALIGNED
#define LOAD(field)                                                                                           \
  FOR_EACH_ROW {                                                                                              \
    const cellsv cells = *(global const cellsv*)(LINE_TO_LOAD(field, ahead, r) + min(places[0], depth - CELLS)); \
    loaded##field[r][0] = cells.s0, loaded##field[r][1] = cells.s1;                                           \
    loaded##field[r][2] = cells.s2, loaded##field[r][3] = cells.s3;                                           \
  }
#else
#define LOAD(field) FOR_EACH_CELL loaded##field[r][c] = LINE_TO_LOAD(field, ahead, r)[min(places[c], depth - 1)];
#endif
#define AS_CELLS(row) (cellsv)((row)[0], (row)[1], (row)[2], (row)[3])
#define OWNS_ROW(r) (own_x + (r) >= left && own_x + (r) < right)
#define OWNS_CELL(c) (own_along + (c) >= front && own_along + (c) < back)
#if ALIGNED
#define SEND(field)                                                                                            \
  FOR_EACH_ROW if (OWNS_ROW(r) && OWNS_CELL(0))                                                                \
    *(global cellsv*)(LINE_IN(out##field, newest - DEPTH, own_x + r) + own_along) = AS_CELLS(fresh##field[r]);
#else
#define SEND(field)                              \
  FOR_EACH_CELL if (OWNS_ROW(r) && OWNS_CELL(c)) \
    LINE_IN(out##field, newest - DEPTH, own_x + r)[own_along + c] = fresh##field[r][c];
#endif

#define TAKE_LOADED(field) FOR_EACH_CELL fresh##field[r][c] = loaded##field[r][c];
#define MOVE_ON(field)                                                                                        \
  FOR_EACH_CELL_AND_RIM HELD(field, -1, r, c) = HELD(field, 0, r, c), HELD(field, 0, r, c) = HELD(field, 1, r, c); \
  FOR_EACH_CELL HELD(field, 1, r, c) = fresh##field[r][c], fresh##field[r][c] = HELD(field, 0, r, c);

// The two halves of local memory take turns, so one barrier a level is enough.
#define OFFERED(slot, line) ((local real*)offered[turn][slot][clamp(line, 0, LINES - 1)])
#define OFFERED_CELL(slot, line, at) OFFERED(slot, line)[clamp(at, 0, LINE_CELLS - 1)]
#define OFFER(field, slot, dy, has_sides, has_corners) \
  FOR_EACH_ROW offered[turn][slot][warp * ROWS + r][lane] = AS_CELLS(&HELD(field, dy, r, 0));
#if SHUFFLES
#define FROM_LEFT(slot, r, value) SHUFFLE(bits_from_left, value)
#define FROM_RIGHT(slot, r, value) SHUFFLE(bits_from_right, value)
#else
#define FROM_LEFT(slot, r, value) OFFERED_CELL(slot, warp * ROWS + (r), lane * CELLS - 1)
#define FROM_RIGHT(slot, r, value) OFFERED_CELL(slot, warp * ROWS + (r), lane * CELLS + CELLS)
#endif

// The mode of the edge that a place is just past, or OPEN if it is not.
#define MODE_AT(at, length, low_mode, high_mode) ((at) == -1 ? (low_mode) : (at) == (length) ? (high_mode) : OPEN)
#define SIDE_MODE(field, r) MODE_AT(own_x + (r), width, EDGES##field.s2, EDGES##field.s3)
#define END_MODE(field, c) (LINE_WRAPS ? OPEN : MODE_AT(own_along + (c), depth, ENDS##field.s0, ENDS##field.s1))
#define INWARDS(mode, at) ((mode) == OPEN ? 0 : ((at) < 0 ? 1 : -1) * ((mode) == MIRROR ? 2 : 1))

// The sides are padded after the top and the bottom, and the line's ends last, so those win at corners.
#define RECEIVE(field, slot, dy, has_sides, has_corners)                                                       \
  UNROLLED for (int r = -1; r <= ROWS; r += ROWS + 1) {                                                        \
    const cellsv cells = ((local cellsv*)OFFERED(slot, warp * ROWS + r))[lane];                                \
    HELD(field, dy, r, 0) = cells.s0, HELD(field, dy, r, 1) = cells.s1;                                        \
    HELD(field, dy, r, 2) = cells.s2, HELD(field, dy, r, 3) = cells.s3;                                        \
  }                                                                                                            \
  UNROLLED for (int r = -has_corners; has_sides && r < ROWS + has_corners; ++r) {                              \
    HELD(field, dy, r, -1) = FROM_LEFT(slot, r, HELD(field, dy, r, CELLS - 1));                                \
    HELD(field, dy, r, CELLS) = FROM_RIGHT(slot, r, HELD(field, dy, r, 0));                                    \
  }                                                                                                            \
  if (is_beside_edge) FOR_EACH_CELL_AND_RIM {                                                                  \
    const int side = SIDE_MODE(field, r), end = END_MODE(field, c);                                            \
    if (side == OPEN && end == OPEN) continue;                                                                 \
    real cell = OFFERED_CELL(slot, warp * ROWS + r + INWARDS(side, own_x + r),                                 \
                             lane * CELLS + c + INWARDS(end, own_along + c));                                  \
    cell = side == CONSTANT ? (own_x + r < 0 ? EDGE_VALUES##field.s2 : EDGE_VALUES##field.s3)                  \
           : side == ODD    ? -cell : cell;                                                                    \
    HELD(field, dy, r, c) = end == CONSTANT ? (own_along + c < 0 ? END_VALUES##field.s0 : END_VALUES##field.s1) \
                            : end == ODD    ? -cell : cell;                                                    \
  }
#define PAD_PLANE(field, dy, mode, value)                                                                      \
  FOR_EACH_CELL_AND_RIM {                                                                                      \
    const int side = SIDE_MODE(field, r), end = END_MODE(field, c);                                            \
    const real own = HELD(field, 0, r, c);                                                                     \
    HELD(field, dy, r, c) = side == CONSTANT || end == CONSTANT ? own                                          \
                            : mode == CONSTANT ? ((side == ODD) != (end == ODD) ? -value : value)              \
                            : mode == MIRROR   ? HELD(field, -(dy), r, c)                                      \
                            : mode == ODD      ? -own : own;                                                   \
  }
#define PAD_ABOVE(field) PAD_PLANE(field, -1, EDGES##field.s0, EDGE_VALUES##field.s0)
#define PAD_BELOW(field) PAD_PLANE(field, 1, EDGES##field.s1, EDGE_VALUES##field.s1)

#define READ(i, field, dy, dx, dl, version) const real read##i = HELD(field, dy, r + (dx), c + (dl));
#define KEEP(field, version) fresh##field[r][c] = result##field;
#if SOURCES + RECEIVERS > 0
#define TAP_PATCH(field)                                                                                  \
  FOR_EACH_ROW if (y >= 0 && y < height && IS_NEAR_TAPS(y, own_x + r, 1)) {                               \
    UNROLLED for (int c = 0; c < CELLS; ++c) {                                                            \
      real cell = fresh##field[r][c];                                                                     \
      TAP_LINE(field, &cell, 1, y, own_x + r, places[c], step, (int4)(top, left, bottom, right), 0,       \
               OWNS_CELL(c) ? depth : 0);                                                                 \
      fresh##field[r][c] = cell;                                                                          \
    }                                                                                                     \
  }
#endif

// A beam has `beam_planes` planes, and there are `parts` along the lines.
__attribute__((reqd_work_group_size(WARPS * WARP, 1, 1)))
kernel void fused_gpu_volume(KERNEL_PARAMETERS, int4 target, int beam_planes, int parts, int beams_across) {
  local cellsv offered[2][SLOTS > 0 ? SLOTS : 1][LINES][WARP];
  FIND_CELLS
  const int lane = get_local_id(0) % WARP, warp = get_local_id(0) / WARP;
  const int part = get_group_id(0) % parts, beam = get_group_id(0) / parts;
  const int top = target.s0 + beam / beams_across * beam_planes, bottom = min(top + beam_planes, target.s2);
  const int left = target.s1 + beam % beams_across * (LINES - 2 * DEPTH * REACH_X);
  const int right = min(left + LINES - 2 * DEPTH * REACH_X, target.s3);
  // A line that ends needs no overlap there.
  const int start = part * (LINE_CELLS - 2 * OVERLAP) - LINE_WRAPS * OVERLAP;
  const int front = part == 0 ? 0 : start + OVERLAP, back = part == parts - 1 ? depth : start + LINE_CELLS - OVERLAP;
  const int own_x = left - DEPTH * REACH_X + warp * ROWS, own_along = start + lane * CELLS;
  const bool is_beside_edge = (REACH_X && ((own_x <= 0 && own_x + ROWS > 0) || (own_x < width && own_x + ROWS >= width))) ||
                              (REACH_L && !LINE_WRAPS && (own_along == 0 || (own_along < depth && own_along + CELLS >= depth)));
  int places[CELLS];
  UNROLLED for (int c = 0; c < CELLS; ++c) {
    places[c] = !LINE_WRAPS ? own_along + c : ALIGNED && c > 0 ? places[0] + c : (own_along + c + OVERLAP * (long)depth) % depth;
  }

  FOR_EACH_INPUT(DECLARE_INPUT)
  int ahead = top - DEPTH * REACH_Y, turn = 0;
  FOR_EACH_INPUT(LOAD)
  while (ahead < bottom + DEPTH) {
    // After PERIOD planes each register has its first part again, so none need be moved.
    UNROLLED_ON_GPU for (int i = 0; i < PERIOD; ++i) {
      const int newest = ahead++;
      FOR_EACH_FIELD(DECLARE_FRESH)
      FOR_EACH_INPUT(TAKE_LOADED)
      FOR_EACH_INPUT(LOAD)
      UNROLLED_ON_GPU for (int level = 0; level < DEPTH; ++level) {
        const int y = newest - level - 1, step = level - (DEPTH - steps);
        FOR_EACH_INPUT(MOVE_ON)
        FOR_EACH_SHARED(OFFER)
        barrier(CLK_LOCAL_MEM_FENCE);
        FOR_EACH_SHARED(RECEIVE)
        turn ^= 1;
        // In a launch of fewer steps, the first levels only pass their cells on.
        if (step >= 0) {
          if (REACH_Y && y == 0) {
            FOR_EACH_INPUT(PAD_ABOVE)
          }
          if (REACH_Y && y == height - 1) {
            FOR_EACH_INPUT(PAD_BELOW)
          }
          FOR_EACH_CELL {
            const int along = places[c];
            FOR_EACH_READ(0, READ)
            UPDATE(0, y, own_x + r, step, true);
            FOR_EACH_RESULT(0, KEEP)
          }
          FOR_EACH_TAPPED(TAP_PATCH)
        }
      }
      if (newest - DEPTH >= top && newest - DEPTH < bottom) {
        FOR_EACH_OUTPUT(SEND)
      }
    }
  }
}
