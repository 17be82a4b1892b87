// What the fused kernel for CPUs keeps of a volume. A sheet is BAND lines of one plane, which are aligned and LINE_PITCH
// cells apart. That leaves GAP cells or more between two, for those past the ends of both. Cells past the window's edges
// are written out, so that a read is a sheet and a constant offset. Planes are padded first, then lines, and then the
// lines' ends, so those win at corners.
//
// The window must be larger than the reach, so that an edge is reflected only once. A line that wraps must be whole.

// Such a loop is short or seldom run, and unrolling it would only slow the compiler.
#define PLAIN_LOOP _Pragma("clang loop vectorize(disable) unroll(disable)")

// What a work-item holds: lines from `first_line` on, and of each the cells from `start` up to `end`.
typedef struct {
  int first_line, start, end;
  int height, width, depth;
} holding;

// How a field is padded. `reach` has the planes, lines and cells at which it is read.
typedef struct {
  int3 reach;
  int4 edges;
  real4 edge_values;
  int2 ends;
  real2 end_values;
} padding;
#define PADDING(field) ((padding){READ_REACH##field, EDGES##field, EDGE_VALUES##field, ENDS##field, END_VALUES##field})

// `ring` has the first of a version's sheets, and how many they are. A plane past the top is at most that many away.
INLINE real* sheet_in(real* sheets, int2 ring, int y) {
  return sheets + (ring.x + (uint)(y + ring.y) % (uint)ring.y) * (BAND * LINE_PITCH);
}

INLINE real* line_in(real* sheet, holding held, int x) {
  return sheet + (long)(x - held.first_line) * LINE_PITCH;
}

// Stray denormals in cells that do not count would still slow some CPUs.
INLINE void clear_round_lines(real* sheets, int lines, int cells) {
  PLAIN_LOOP for (int sheet = 0; sheet < SHEETS; ++sheet) {
    PLAIN_LOOP for (int x = 0; x < lines; ++x) {
      real* line = sheets + (sheet * BAND + x) * LINE_PITCH;
      for (int at = -GAP; at < 0; at += WIDTH) VECTOR_AT(line + at) = 0;
      PLAIN_LOOP for (int at = cells / WIDTH * WIDTH; at < cells + GAP; at += WIDTH) VECTOR_AT(line + at) = 0;
    }
  }
}

INLINE real stand_in_cell(int mode, real value, real cell) {
  return mode == CONSTANT ? value : mode == ODD ? -cell : cell;
}

INLINE void pad_ends(real* line, holding held, padding pad) {
  real* last = line + (held.depth - 1 - held.start);
  const int2 modes = pad.ends;
#define INWARDS(mode) (mode == MIRROR ? i : mode == NEAREST ? 0 : i - 1)
  for (int i = 1; held.start == 0 && i <= pad.reach.z; ++i)
    line[-i] = stand_in_cell(modes.x, pad.end_values.x, modes.x == WRAP ? last[1 - i] : line[INWARDS(modes.x)]);
  for (int i = 1; held.end == held.depth && i <= pad.reach.z; ++i)
    last[i] = stand_in_cell(modes.y, pad.end_values.y, modes.y == WRAP ? line[i - 1] : last[-INWARDS(modes.y)]);
}

INLINE void write_stand_in(real* line, const real* from, int mode, real value, holding held) {
  PLAIN_LOOP for (int at = 0; at < held.end - held.start; at += WIDTH)
    VECTOR_AT(line + at) = mode == CONSTANT ? (realv)value : mode == ODD ? -VECTOR_AT(from + at) : VECTOR_AT(from + at);
}

// Writes the lines past the window's sides, for a sheet that holds those from `lines.x` up to `lines.y`.
INLINE void write_sides(real* sheet, int2 lines, holding held, padding pad) {
  PLAIN_LOOP for (int i = -pad.reach.y; i < pad.reach.y; ++i) {
    const int x = i < 0 ? i : held.width + i;
    if (x < lines.x || x >= lines.y) continue;
    write_stand_in(line_in(sheet, held, x), line_in(sheet, held, inside(x, held.width, pad.edges.z, pad.edges.w)),
                   i < 0 ? pad.edges.z : pad.edges.w, i < 0 ? pad.edge_values.z : pad.edge_values.w, held);
  }
}

// Pads the lines of plane `y` once they are made, or makes them if it is past the bottom. A plane past the top is made
// as soon as its stand-in is.
INLINE void pad_plane(real* sheets, int2 ring, int y, int2 lines, holding held, padding pad) {
  const bool is_below = y >= held.height;
  if (y >= held.height + pad.reach.x) return;
  PLAIN_LOOP for (int i = 0; i <= (is_below || y > pad.reach.x ? 0 : pad.reach.x); ++i) {
    const int plane = i == 0 ? y : -i;
    const int source = inside(plane, held.height, pad.edges.x, pad.edges.y);
    if (i > 0 && source != y) continue;
    real* sheet = sheet_in(sheets, ring, plane);
    PLAIN_LOOP for (int x = max(lines.x, 0); source != plane && x < min(lines.y, held.width); ++x) {
      write_stand_in(line_in(sheet, held, x), line_in(sheet_in(sheets, ring, source), held, x),
                     is_below ? pad.edges.y : pad.edges.x, is_below ? pad.edge_values.y : pad.edge_values.x, held);
    }
    write_sides(sheet, lines, held, pad);
    PLAIN_LOOP for (int x = max(lines.x, -pad.reach.y); x < min(lines.y, held.width + pad.reach.y); ++x)
      pad_ends(line_in(sheet, held, x), held, pad);
  }
}

// Lines lie without gaps in the window, so the last vector overlaps the one before.
#define COPY_CELLS(to_space, to, from_space, from, count)                                                       \
  if (count < WIDTH) {                                                                                          \
    PLAIN_LOOP for (int i = 0; i < count; ++i) to[i] = from[i];                                                 \
  } else {                                                                                                      \
    for (int i = 0; i < count - WIDTH; i += WIDTH) CELLS_AT(to_space, to + i) = CELLS_AT(from_space, from + i); \
    CELLS_AT(to_space, to + count - WIDTH) = CELLS_AT(from_space, from + count - WIDTH);                        \
  }

INLINE void fetch_cells(real* to, global const real* from, int count) {
  COPY_CELLS(private, to, global, from, count)
}

// A vector of the window, which ends after `count` more cells.
INLINE realv cells_before_end(global const real* from, long count) {
  if (__builtin_expect(count >= WIDTH, 1)) return CELLS_AT(global, from);
  real lanes[WIDTH];
  PLAIN_LOOP for (int i = 0; i < WIDTH; ++i) lanes[i] = from[min((long)i, count - 1)];
  return CELLS_AT(private, lanes);
}

// A streamed vector is aligned, and goes to memory without first being read into the cache. Such stores have no order
// until they are finished.
#if defined(__clang__) && defined(__x86_64__)
INLINE void stream_vector(global real* to, realv cells) {
  __builtin_nontemporal_store(cells, (global realv*)to);
  // LLVM would otherwise merge this store with an ordinary one in another branch.
  __asm__ volatile("");
}
INLINE void finish_streaming(void) { __builtin_ia32_sfence(); }
#else
INLINE void stream_vector(global real* to, realv cells) { *(global realv*)to = cells; }
INLINE void finish_streaming(void) {}
#endif

// In a launch that `is_large`, the window is not in the cache. Lines are then streamed, unless they are short.
INLINE void send_cells(global real* to, const real* from, int count, bool is_large) {
  if (!is_large || count < 8 * WIDTH) {
    PLAIN_LOOP for (int i = 0; is_large && i < count; i += WIDTH) PREFETCH(to + 32 * WIDTH + i, 1);
    COPY_CELLS(global, to, private, from, count)
    return;
  }
  // No cache line is written both ways, which would be slow.
  const int head = -(size_t)to / REAL_BYTES % WIDTH;
  int i = 0;
  PLAIN_LOOP for (; i < head; ++i) to[i] = from[i];
  for (; i + WIDTH <= count; i += WIDTH) stream_vector(to + i, CELLS_AT(private, from + i));
  PLAIN_LOOP for (; i < count; ++i) to[i] = from[i];
  // That is where the next line ends.
  PREFETCH(to + 2 * count, 1);
}
