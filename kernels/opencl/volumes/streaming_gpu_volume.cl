// Stage STAGE of one step of a volume, for GPUs. A work-item streams through the planes with CELLS cells of one line,
// which divides every line. It loads what it needs from each plane once, and holds that in registers while it is
// within reach. Neighbours come from the cache, so there is no barrier.
//
// It follows stand_in.cl and gpu_lanes.cl. The generator also defines that stage's STAGE_REACH_Y, _X and _L,
// TAKES_TAPS, FILLS_PLANE, GROUP_SIZE, and:
//   IS_READ_ONCE<field> whether it has just one queue
//   FOR_EACH_QUEUE(X)   X(index, field, dx, first cell, cells, least dy, greatest dy): CELLS aligned cells of a line, or
//                       just one, in all the planes in which they are read. Cells past a reflecting end come singly
// An output may be null, and is then not written.

// Along one axis, the cell that stands in for another.
typedef struct {
  int at;
  int side;
  bool negates;
} place;

INLINE place find_place(int at, bool may_be_outside, int size, bool is_closed, int2 modes) {
  place found = {at, 0, false};
  if (may_be_outside && modes.x != OPEN)
    found.at = stand_in(at, 0, size, false, is_closed, 0, 0, modes.x, modes.y, &found.side, &found.negates);
  return found;
}

INLINE real padded(real cell, place found, int2 modes, real2 values) {
  if (modes.x == CONSTANT && found.side < 0) return values.x;
  if (modes.y == CONSTANT && found.side > 0) return values.y;
  return found.negates ? -cell : cell;
}

// Cells that no other item wants are marked, so that they do not push the neighbours' out of the cache.
#if INLINE_PTX && REAL_BYTES == 4 && CELLS == 4
INLINE void load_once(real* to, global const real* from) {
  __asm__("ld.global.cs.v4.f32 {%0, %1, %2, %3}, [%4];" : "=f"(to[0]), "=f"(to[1]), "=f"(to[2]), "=f"(to[3]) : "l"(from));
}
INLINE void store_once(global real* to, const real* from) {
  __asm__ volatile("st.global.cs.v4.f32 [%0], {%1, %2, %3, %4};" ::"l"(to), "f"(from[0]), "f"(from[1]), "f"(from[2]), "f"(from[3]));
}
#else
#define load_once JOIN(LOAD_, CELLS)
#define store_once JOIN(STORE_, CELLS)
#endif

// How many planes ahead the cache is asked to fetch.
#define AHEAD 2
#define BESIDE ((STAGE_REACH_L + CELLS - 1) / CELLS * CELLS)
#define HELD(field, dy, dx, cell) held##field[STAGE_REACH_Y + (dy)][STAGE_REACH_X + (dx)][BESIDE + (cell)]
#define DECLARE_HELD(field) real held##field[2 * STAGE_REACH_Y + 1][2 * STAGE_REACH_X + 1][2 * BESIDE + CELLS];
#define FOR_CELLS(first, cells) UNROLLED for (int c = (first); c < (first) + (cells); ++c)

#define FIND_IN_PLANE(i, field, dx, first, cells, least, greatest)                                    \
  const place line##i = find_place(x + (dx), FILLS_PLANE || dx != 0, width, false, EDGES##field.s23); \
  const place cell##i = find_place(own_along + (first), first != 0, depth, true, ENDS##field);        \
  const int offset##i = line##i.at * depth + (cell##i.at & -cells);

// All the loads come before the first use of one, so that they are on their way together.
#define FIND_PLANE(i, field, dx, first, cells, least, greatest) \
  const place plane##i = find_place(y + (greatest), FILLS_PLANE || least != 0 || greatest != 0, height, false, EDGES##field.s01);
#define CELL_TO_LOAD(i, field, ahead) cell_in(in##field + (plane##i.at + ahead) * plane_cells, offset##i)
#define LOAD(i, field, dx, first, cells, least, greatest)                        \
  UNROLLED for (int dy = least; dy < greatest; ++dy) {                           \
    FOR_CELLS(first, cells) HELD(field, dy, dx, c) = HELD(field, dy + 1, dx, c); \
  }                                                                              \
  if (IS_READ_ONCE##field && cells == CELLS)                                     \
    load_once(&HELD(field, greatest, dx, first), CELL_TO_LOAD(i, field, 0));     \
  else                                                                           \
    JOIN(LOAD_, cells)(&HELD(field, greatest, dx, first), CELL_TO_LOAD(i, field, 0));
// The planes are padded first and the line's ends last, so those win at corners.
#define PAD(i, field, dx, first, cells, least, greatest)                                                        \
  FOR_CELLS(first, cells) {                                                                                     \
    const real cell = padded(HELD(field, greatest, dx, c), plane##i, EDGES##field.s01, EDGE_VALUES##field.s01); \
    HELD(field, greatest, dx, c) = padded(cell, line##i, EDGES##field.s23, EDGE_VALUES##field.s23);             \
  }                                                                                                             \
  FOR_CELLS(first, cells) {                                                                                     \
    real cell = HELD(field, greatest, dx, c);                                                                   \
    if (ENDS##field.x == NEAREST && cell##i.side < 0) cell = HELD(field, greatest, dx, first);                  \
    if (ENDS##field.y == NEAREST && cell##i.side > 0) cell = HELD(field, greatest, dx, (first) + cells - 1);    \
    HELD(field, greatest, dx, c) = padded(cell, cell##i, ENDS##field, END_VALUES##field);                       \
  }
#define FILL(i, field, dx, first, cells, least, greatest)                                                 \
  UNROLLED for (int dy = least; dy <= greatest; ++dy) FOR_CELLS(first, cells) HELD(field, dy, dx, c) = 0; \
  UNROLLED for (int behind = (least) - (greatest); behind < 0; ++behind) {                                \
    const int y = top + behind;                                                                           \
    FIND_PLANE(i, field, dx, first, cells, least, greatest)                                               \
    LOAD(i, field, dx, first, cells, least, greatest)                                                     \
    PAD(i, field, dx, first, cells, least, greatest)                                                      \
  }
// Other items fetch the lines beside this one's.
#define FETCH_AHEAD(i, field, dx, first, cells, least, greatest) \
  if (dx == 0 && first == 0 && y + AHEAD < bottom && plane##i.at + AHEAD < height) PREFETCH(CELL_TO_LOAD(i, field, AHEAD));

#define READ(i, field, dy, dx, dl, version) const real read##i = HELD(field, dy, dx, c + (dl));
#define DECLARE_FRESH(field, version) real fresh##field[CELLS];
#define KEEP(field, version) fresh##field[c] = result##field;
#define TAP_FRESH(field)                                                 \
  {                                                                      \
    real cells[CELLS];                                                   \
    FOR_CELLS(0, CELLS) cells[c] = fresh##field[c];                      \
    TAP_LINE(field, cells, CELLS, y, x, own_along, 0, target, 0, depth); \
    FOR_CELLS(0, CELLS) fresh##field[c] = cells[c];                      \
  }
#define STORE(field, version) \
  if (out##field != 0) store_once(cell_in(out##field + y * plane_cells, x * depth + own_along), fresh##field);

// A work-group takes `group.x` planes of `group.y` lines, and `group.z` items lie along each of those.
__attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))
kernel void streaming_gpu_volume(KERNEL_PARAMETERS, int4 target, int4 group, int parts, int groups_across) {
  FIND_CELLS
  const int beam = get_group_id(0) / parts, line = get_local_id(0) / group.z;
  const int top = target.s0 + beam / groups_across * group.x, bottom = min(top + group.x, target.s2);
  const int x = target.s1 + beam % groups_across * group.y + line;
  const int own_along = (get_group_id(0) % parts * group.z + get_local_id(0) % group.z) * CELLS;
  if (line >= group.y || x >= target.s3 || own_along >= depth) return;
  const long plane_cells = pitch * depth;

  FOR_EACH_FIELD(DECLARE_HELD)
  FOR_EACH_QUEUE(FIND_IN_PLANE)
  FOR_EACH_QUEUE(FILL)
  NOT_UNROLLED for (int y = top; y < bottom; ++y) {
    FOR_EACH_QUEUE(FIND_PLANE)
    FOR_EACH_QUEUE(LOAD)
    FOR_EACH_QUEUE(FETCH_AHEAD)
    FOR_EACH_QUEUE(PAD)
    FOR_EACH_RESULT(STAGE, DECLARE_FRESH)
    FOR_CELLS(0, CELLS) {
      const int along = own_along + c;
      FOR_EACH_READ(STAGE, READ)
      UPDATE(STAGE, y, x, 0, true);
      FOR_EACH_RESULT(STAGE, KEEP)
    }
#if TAKES_TAPS
    if (IS_NEAR_TAPS(y, x, 1)) {
      FOR_EACH_TAPPED(TAP_FRESH)
    }
#endif
    FOR_EACH_RESULT(STAGE, STORE)
  }
}
