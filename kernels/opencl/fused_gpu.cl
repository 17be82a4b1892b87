// DEPTH steps in one pass, for GPUs. A work-group of 32 lanes, which is a warp, streams down a strip
// of the window. Each lane holds CELLS cells of the last few rows of every time level in registers,
// and takes the cells either side from its neighbours. Strips overlap by OVERLAP cells each side.
//
// The generator defines those and SHUFFLES, SLOTS, PERIOD, AHEAD and, since registers must be named:
//   DECLARE_STATE   the registers
//   FETCH(offset)   starts loading the row at that offset, and moves the rows loaded earlier up
//   ADVANCE_INSIDE  takes the oldest loaded row through all the levels, far from any edge
//   ADVANCE_AT_EDGE the same with boundaries and taps, and with only the last `steps` levels changing anything
//   SEND(offset)    stores the row that has come out of the last level
// The window must be larger than the reach, so that an edge is reflected only once. It follows shuffles.cl.

#define GROUP_SIZE 32
typedef JOIN(REAL, CELLS) cellsv;

#if SHUFFLES
#define OFFER(slot, value)
#define EXCHANGE
#define FROM_LEFT(slot, value) SHUFFLE(bits_from_left, value)
#define FROM_RIGHT(slot, value) SHUFFLE(bits_from_right, value)
#else
// Each level has slots of its own, so the other levels' barriers protect them until they are read.
// A lone level has a second barrier for that.
#define OFFER(slot, value) offered[slot][lane] = value;
#define EXCHANGE barrier(CLK_LOCAL_MEM_FENCE);
#define FROM_LEFT(slot, value) offered[slot][(lane + GROUP_SIZE - 1) % GROUP_SIZE]
#define FROM_RIGHT(slot, value) offered[slot][(lane + 1) % GROUP_SIZE]
#endif

// Rows and columns outside the window are read from its edge. No cell that counts depends on them.
#define OFFSET_OF_ROW(y) (clamp(y, 0, height - 1) * pitch + clamp(x, 0, (width - 1) / CELLS * CELLS))

// PoCL 7 miscompiles the unrolled loop's barriers, and a CPU gains nothing from unrolling it.
#if defined(__x86_64__) || defined(__aarch64__)
#undef PERIOD
#define PERIOD 1
#endif

#define STREAM(ADVANCE, ROWS_AT_ONCE)                                                        \
  for (int y = top - DEPTH * REACH_Y; y < bottom + DEPTH * REACH_Y;) {                       \
    _Pragma("unroll") for (int i = 0; i < ROWS_AT_ONCE; ++i, ++y) {                          \
      FETCH(OFFSET_OF_ROW(y + AHEAD))                                                        \
      ADVANCE                                                                                \
      const int done = y - DEPTH * REACH_Y;                                                  \
      if (sends && done >= top && done < bottom) {                                           \
        SEND(done * pitch + x)                                                               \
      }                                                                                      \
    }                                                                                        \
  }

#define TAP_ROW(field, y, level)                                                         \
  if (IS_NEAR_TAPS(y, x, CELLS)) {                                                       \
    cellsv tapped = row##field;                                                          \
    TAP(field, (real*)&tapped, CELLS, y, x, level, (int4)(top, left, bottom, right));    \
    row##field = tapped;                                                                 \
  }

#if TALLIES
#define IS_TALLIED(y, x)                                                 \
  (sends && (y) >= max(top, owned.s0) && (y) < min(bottom, owned.s2) && \
   (x) >= owned.s1 && (x) < owned.s3)
#else
#define TOTALS_PARAMETERS
#endif

// The target comes as six patches, so that the slower code for edges runs only along them.
// A patch is (top, left, bottom, right, rows in a strip, strips across, first group, is at edge).
__attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))
kernel void fused_gpu(KERNEL_PARAMETERS TOTALS_PARAMETERS,
                      int8 patch0, int8 patch1, int8 patch2, int8 patch3, int8 patch4,
                      int8 patch5) {
#if !SHUFFLES
  local real offered[SLOTS][GROUP_SIZE];
#endif
  FIND_CELLS
  const int group = get_group_id(0);
  const int8 patch = group >= patch5.s6   ? patch5
                     : group >= patch4.s6 ? patch4
                     : group >= patch3.s6 ? patch3
                     : group >= patch2.s6 ? patch2
                     : group >= patch1.s6 ? patch1
                                          : patch0;
  const int strip = group - patch.s6;
  const int top = patch.s0 + strip / patch.s5 * patch.s4;
  const int bottom = min(top + patch.s4, patch.s2);
  const int left = patch.s1 + strip % patch.s5 * (GROUP_SIZE * CELLS - 2 * OVERLAP);
  const int right = min(left + GROUP_SIZE * CELLS - 2 * OVERLAP, patch.s3);
  const uint lane = get_local_id(0);
  const int x = left - OVERLAP + (int)lane * CELLS;
  const bool sends = x >= left && x < right;

#if TALLIES
  DECLARE_TOTALS
#endif
  DECLARE_STATE
#pragma unroll
  for (int i = 0; i < AHEAD; ++i) {
    FETCH(OFFSET_OF_ROW(top - DEPTH * REACH_Y + i))
  }
  if (!patch.s7 && !TOUCHES_TAPS(top - DEPTH * REACH_Y, left - OVERLAP, bottom + DEPTH * REACH_Y,
                                 right + OVERLAP)) {
    STREAM(ADVANCE_INSIDE, PERIOD)
  } else {
    STREAM(ADVANCE_AT_EDGE, 1)
  }
#if TALLIES
  SEND_TOTALS
#endif
}
