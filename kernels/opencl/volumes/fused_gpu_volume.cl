// DEPTH steps of a volume in one pass, for GPUs, for one stage that looks no farther than the next cell. A work-group
// streams through the planes of a beam of the window. Each of its WARPS warps takes ROWS lines, and each lane
// CELLS cells of those, which it holds in registers for two planes of every time level. The cells round that
// patch come from the other warps through local memory, and from the next lanes by shuffles if there are any.
//
// It follows shuffles.cl and gpu_lanes.cl. The generator defines DEPTH, WARPS, ROWS and:
//   OVERLAP                the cells that two beams share at each end of their lines
//   LINE_WRAPS             whether beams run on through the repeats of their lines
//   LAST_CELL              which of its lane's cells is the last of a line
//   PERIOD                 how many planes the main loop unrolls, so that fewer registers have to be moved
//   HAS_WIDE_PLANES<field> whether it is read beside the patch in other planes than the cell's own
//   FOR_EACH_SHARED(X)     X(field, its slot in local memory, the dy of the plane that it trades, whether it needs
//                          the cells beside a patch, and whether those at its corners)
//   SLOTS                  how many those are
//   TRADES_ONCE            whether all levels trade together, which they can if they need no rim of their newest plane
// The window must be larger than the reach, so that an edge is reflected only once.

#define WARP 32
#define CELLS 4
#define LINES (WARPS * ROWS)
#define LINE_CELLS (WARP * CELLS)
#define ALIGNED (LAST_CELL == CELLS - 1)

// PoCL miscompiles barriers in an unrolled loop, and in two loops that take turns.
#if defined(__x86_64__) || defined(__aarch64__)
#define ON_CPU 1
#define UNROLLED_ON_GPU NOT_UNROLLED
#else
#define ON_CPU 0
#define UNROLLED_ON_GPU UNROLLED
#endif
#define FOR_EACH_ROW UNROLLED for (int r = 0; r < ROWS; ++r)
#define FOR_EACH_CELL FOR_EACH_ROW UNROLLED for (int c = 0; c < CELLS; ++c)
#define FOR_EACH_ROW_AND_RIM UNROLLED for (int r = -1; r <= ROWS; ++r)
#define ALONG_ROW_AND_RIM UNROLLED for (int c = -1; c <= CELLS; ++c)

// `dy` counts from the plane that the level computes. The compiler drops the cells that nothing reads.
#define HELD(field, dy, r, c) held##field[level][1 + (dy)][1 + (r)][1 + (c)]
#define DECLARE_INPUT(field) real held##field[DEPTH][3][ROWS + 2][CELLS + 2] = {0}, loaded##field[ROWS][CELLS];
#define DECLARE_FRESH(field) real fresh##field[ROWS][CELLS] = {0};

// NVIDIA's compiler would branch round a store, and move the row's arithmetic in there too.
INLINE void store_if(bool is_wanted, global real* to, const real* cells) {
#if INLINE_PTX && REAL_BYTES == 4
  __asm__ volatile("{ .reg .pred p; setp.ne.s32 p, %0, 0; @p st.global.v4.f32 [%1], {%2, %3, %4, %5}; }"
                   ::"r"((int)is_wanted), "l"(to), "f"(cells[0]), "f"(cells[1]), "f"(cells[2]), "f"(cells[3]));
#else
  if (is_wanted) STORE_4(to, cells);
#endif
}

// Cells outside the window are read from its edge. No cell that counts depends on them.
#define PLANE_TO_LOAD(field) (in##field + clamp(ahead, 0, height - 1) * plane_cells)
#define PLANE_TO_SEND(field) (out##field + (newest - DEPTH) * plane_cells)
#define OWNS_ROW(r) (own_x + (r) >= left && own_x + (r) < right)
#define OWNS_CELL(c) (own_along + (c) >= front && own_along + (c) < back)
#if ALIGNED
#define LOAD(field) FOR_EACH_ROW LOAD_4(loaded##field[r], cell_in(PLANE_TO_LOAD(field), lines[r] + places[0]));
#define SEND(field) \
  FOR_EACH_ROW store_if(is_sent && OWNS_ROW(r) && OWNS_CELL(0), cell_in(PLANE_TO_SEND(field), lines[r] + places[0]), fresh##field[r]);
#else
#define LOAD(field) FOR_EACH_CELL loaded##field[r][c] = *cell_in(PLANE_TO_LOAD(field), lines[r] + places[c]);
#define SEND(field) \
  FOR_EACH_CELL if (is_sent && OWNS_ROW(r) && OWNS_CELL(c)) *cell_in(PLANE_TO_SEND(field), lines[r] + places[c]) = fresh##field[r][c];
#endif

#define TAKE_LOADED(field) FOR_EACH_CELL fresh##field[r][c] = loaded##field[r][c];
#define MOVE_ON(field)                                                                         \
  FOR_EACH_ROW_AND_RIM ALONG_ROW_AND_RIM {                                                     \
    HELD(field, -1, r, c) = HELD(field, 0, r, c), HELD(field, 0, r, c) = HELD(field, 1, r, c); \
  }                                                                                            \
  FOR_EACH_CELL HELD(field, 1, r, c) = fresh##field[r][c], fresh##field[r][c] = HELD(field, 0, r, c);

// With shuffles a warp offers just its first and last line. If levels trade one by one, two parts of local memory
// take turns, so one barrier a level is enough.
#define PARTS_OFFERED (TRADES_ONCE ? DEPTH : 2)
#define OFFERS (SHUFFLES ? 2 : ROWS)
#define OFFER_OF(r)                         \
  ((r) < 0      ? max(warp * OFFERS - 1, 0) \
   : (r) < ROWS ? warp * OFFERS + min(r, OFFERS - 1) : min(warp + 1, WARPS - 1) * OFFERS)
#define OFFERED(slot, r) offered[TRADES_ONCE ? level : turn][slot][OFFER_OF(r)]
#if SHUFFLES
#define FROM_LEFT(slot, r, value) SHUFFLE(bits_from_left, value)
#define FROM_RIGHT(slot, r, value) SHUFFLE(bits_from_right, value)
#else
#define FROM_LEFT(slot, r, value) OFFERED(slot, r)[max(lane - 1, 0)].s3
#define FROM_RIGHT(slot, r, value) OFFERED(slot, r)[min(lane + 1, WARP - 1)].s0
#endif

// The cell just past an edge, from the first two inside it.
INLINE real past_edge(int mode, real value, real first, real second) {
  return mode == CONSTANT ? value : mode == MIRROR ? second : mode == ODD ? -first : first;
}
#define PAD(is_past, cell, mode, value, first, second) cell = (is_past) ? past_edge(mode, value, first, second) : cell;

#define TAKE_SIDES(field, slot, dy, r)                                        \
  HELD(field, dy, r, -1) = FROM_LEFT(slot, r, HELD(field, dy, r, CELLS - 1)), \
  HELD(field, dy, r, CELLS) = FROM_RIGHT(slot, r, HELD(field, dy, r, 0));
#define OFFER(field, slot, dy, has_sides, has_corners)   \
  FOR_EACH_ROW if (r == 0 || r == ROWS - 1 || !SHUFFLES) \
    OFFERED(slot, r)[lane] = GATHERED_4(&HELD(field, dy + TRADES_ONCE, r, 0));

// The sides are padded before the line's ends, so those win at corners.
#define RECEIVE(field, slot, dy, has_sides, has_corners)                                                    \
  UNROLLED for (int r = -1; r <= ROWS; r += ROWS + 1) {                                                     \
    spread4(&HELD(field, dy, r, 0), OFFERED(slot, r)[lane]);                                                \
    if (has_corners) TAKE_SIDES(field, slot, dy, r)                                                         \
  }                                                                                                         \
  FOR_EACH_ROW if (has_sides) TAKE_SIDES(field, slot, dy, r)                                                \
  if (is_plain ? REACH_X : is_beside_side) FOR_EACH_ROW ALONG_ROW_AND_RIM {                                 \
    if (!has_corners && (c < 0 || c == CELLS)) continue;                                                    \
    PAD((!is_plain || r == 0) && own_x + r == 0, HELD(field, dy, r - 1, c), EDGES##field.s2,                \
        EDGE_VALUES##field.s2, HELD(field, dy, r, c), HELD(field, dy, r + 1, c))                            \
    PAD((!is_plain || r == ROWS - 1) && own_x + r == width - 1, HELD(field, dy, r + 1, c), EDGES##field.s3, \
        EDGE_VALUES##field.s3, HELD(field, dy, r, c), HELD(field, dy, r - 1, c))                            \
  }                                                                                                         \
  UNROLLED for (int r = -has_corners; has_sides && !LINE_WRAPS && r < ROWS + has_corners; ++r) {            \
    PAD(own_along == 0, HELD(field, dy, r, -1), ENDS##field.s0, END_VALUES##field.s0,                       \
        HELD(field, dy, r, 0), HELD(field, dy, r, 1))                                                       \
    PAD(own_along + LAST_CELL == depth - 1, HELD(field, dy, r, LAST_CELL + 1), ENDS##field.s1,              \
        END_VALUES##field.s1, HELD(field, dy, r, LAST_CELL), HELD(field, dy, r, LAST_CELL - 1))             \
  }

// The planes count as padded first, so a cell that is also past a side or an end keeps that one's constant.
#define MODE_AT(at, length, modes) ((at) == -1 ? (modes).x : (at) == (length) ? (modes).y : OPEN)
#define PAD_PLANE(field, dy, mode, value)                                                                      \
  FOR_EACH_ROW_AND_RIM ALONG_ROW_AND_RIM {                                                                     \
    const int side = HAS_WIDE_PLANES##field ? MODE_AT(own_x + r, width, EDGES##field.s23) : OPEN;              \
    const int end = HAS_WIDE_PLANES##field && !LINE_WRAPS ? MODE_AT(own_along + c, depth, ENDS##field) : OPEN; \
    HELD(field, dy, r, c) = past_edge(side == CONSTANT || end == CONSTANT ? NEAREST : mode,                    \
                                      (side == ODD) != (end == ODD) ? -value : value,                          \
                                      HELD(field, 0, r, c), HELD(field, -(dy), r, c));                         \
  }
#define PAD_ABOVE(field) PAD_PLANE(field, -1, EDGES##field.s0, EDGE_VALUES##field.s0)
#define PAD_BELOW(field) PAD_PLANE(field, 1, EDGES##field.s1, EDGE_VALUES##field.s1)

#define READ(i, field, dy, dx, dl, version) const real read##i = HELD(field, dy, r + (dx), c + (dl));
#define KEEP(field, version) fresh##field[r][c] = result##field;
#define TAP_PATCH(field)                                                                            \
  FOR_EACH_ROW if (y >= 0 && y < height && IS_NEAR_TAPS(y, own_x + r, 1)) {                         \
    UNROLLED for (int c = 0; c < CELLS; ++c) {                                                      \
      real cell = fresh##field[r][c];                                                               \
      TAP_LINE(field, &cell, 1, y, own_x + r, places[c], step, (int4)(top, left, bottom, right), 0, \
               OWNS_CELL(c) ? depth : 0);                                                           \
      fresh##field[r][c] = cell;                                                                    \
    }                                                                                               \
  }

// Takes a plane through every level. Most are plain, which takes no branch: no level is idle or beside a tap, the
// top or the bottom, and any side of the window is the side of a patch.
#define ADVANCE(plainly)                                                               \
  {                                                                                    \
    const bool is_plain = plainly;                                                     \
    const int newest = ahead++;                                                        \
    FOR_EACH_FIELD(DECLARE_FRESH)                                                      \
    FOR_EACH_INPUT(TAKE_LOADED)                                                        \
    FOR_EACH_INPUT(LOAD)                                                               \
    if (TRADES_ONCE) {                                                                 \
      barrier(CLK_LOCAL_MEM_FENCE);                                                    \
      UNROLLED for (int level = 0; level < DEPTH; ++level) {                           \
        FOR_EACH_SHARED(OFFER)                                                         \
      }                                                                                \
      barrier(CLK_LOCAL_MEM_FENCE);                                                    \
    }                                                                                  \
    UNROLLED_ON_GPU for (int level = 0; level < DEPTH; ++level) {                      \
      const int y = newest - level - 1, step = level - (is_plain ? 0 : DEPTH - steps); \
      FOR_EACH_INPUT(MOVE_ON)                                                          \
      if (!TRADES_ONCE) {                                                              \
        FOR_EACH_SHARED(OFFER)                                                         \
        barrier(CLK_LOCAL_MEM_FENCE);                                                  \
      }                                                                                \
      FOR_EACH_SHARED(RECEIVE)                                                         \
      turn ^= 1;                                                                       \
      /* In a launch of fewer steps, the first levels only pass their cells on. */     \
      if (step < 0) continue;                                                          \
      if (!is_plain && REACH_Y && y == 0) {                                            \
        FOR_EACH_INPUT(PAD_ABOVE)                                                      \
      }                                                                                \
      if (!is_plain && REACH_Y && y == height - 1) {                                   \
        FOR_EACH_INPUT(PAD_BELOW)                                                      \
      }                                                                                \
      FOR_EACH_CELL {                                                                  \
        const int along = places[c];                                                   \
        FOR_EACH_READ(0, READ)                                                         \
        UPDATE(0, y, own_x + r, step, true);                                           \
        FOR_EACH_RESULT(0, KEEP)                                                       \
      }                                                                                \
      if (!is_plain) {                                                                 \
        FOR_EACH_TAPPED(TAP_PATCH)                                                     \
      }                                                                                \
    }                                                                                  \
    const bool is_sent = newest - DEPTH >= top && newest - DEPTH < bottom;             \
    FOR_EACH_OUTPUT(SEND)                                                              \
  }

// A beam has `beam_planes` planes, and there are `parts` along the lines, of which the first starts at `first_along`.
__attribute__((reqd_work_group_size(WARPS * WARP, 1, 1)))
kernel void fused_gpu_volume(KERNEL_PARAMETERS, int4 target, int beam_planes, int parts, int first_along, int beams_across) {
  local real4 offered[PARTS_OFFERED][SLOTS > 0 ? SLOTS : 1][WARPS * OFFERS][WARP];
  FIND_CELLS
  const int lane = get_local_id(0) % WARP, warp = get_local_id(0) / WARP;
  const int part = get_group_id(0) % parts, beam = get_group_id(0) / parts;
  const int top = target.s0 + beam / beams_across * beam_planes, bottom = min(top + beam_planes, target.s2);
  const int left = target.s1 + beam % beams_across * (LINES - 2 * DEPTH * REACH_X);
  const int right = min(left + LINES - 2 * DEPTH * REACH_X, target.s3);
  const int start = first_along + part * (LINE_CELLS - 2 * OVERLAP);
  const int front = part == 0 ? 0 : start + OVERLAP, back = part == parts - 1 ? depth : start + LINE_CELLS - OVERLAP;
  // A beam that runs past a side moves inwards until that lies between two warps.
  int first_x = left - DEPTH * REACH_X;
  if (first_x < 0) {
    first_x = first_x / ROWS * ROWS;
  } else if (first_x + LINES > width) {
    first_x = width - (width - first_x + ROWS - 1) / ROWS * ROWS;
  }
  const bool has_plain_sides = (first_x >= 0 || first_x % ROWS == 0) && (first_x + LINES < width || (width - first_x) % ROWS == 0);
  const int own_x = first_x + warp * ROWS, own_along = start + lane * CELLS;
  const bool is_beside_side = REACH_X && ((own_x <= 0 && own_x + ROWS > 0) || (own_x < width && own_x + ROWS >= width));
  const long plane_cells = pitch * depth;
  int lines[ROWS], places[CELLS];
  FOR_EACH_ROW lines[r] = clamp(own_x + r, 0, width - 1) * depth;
  UNROLLED for (int c = 0; c < CELLS; ++c) {
    places[c] = ALIGNED && c > 0 ? places[0] + c
                : LINE_WRAPS     ? (own_along + c + OVERLAP * (long)depth) % depth
                                 : clamp(own_along + c, 0, depth - (ALIGNED ? CELLS : 1));
  }

  FOR_EACH_INPUT(DECLARE_INPUT)
  int ahead = top - DEPTH * REACH_Y, turn = 0;
  FOR_EACH_INPUT(LOAD)
  NOT_UNROLLED while (ahead < bottom + DEPTH) {
#if !ON_CPU
    const int end = min(bottom + DEPTH, height);
    NOT_UNROLLED while (steps == DEPTH && has_plain_sides && ahead > DEPTH && ahead + PERIOD <= end &&
                        !TOUCHES_TAPS(ahead - DEPTH, left - DEPTH, ahead + PERIOD, right + DEPTH)) {
      UNROLLED for (int i = 0; i < PERIOD; ++i) ADVANCE(true)
    }
#endif
    if (ahead < bottom + DEPTH) ADVANCE(false)
  }
}
