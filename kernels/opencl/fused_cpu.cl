// Up to DEPTH steps in one pass, for CPUs. A work-item streams down a strip of the window, and
// keeps the last few rows of every time level in `lines`, which stays in the core's cache.
//
// The generator defines DEPTH; LINE_CELLS, the most cells across a strip with its overlap; LINES;
// and, for each field, LINE_OF<field>(level, y), the line that holds that row at that level.
// The window must be larger than the reach, so that an edge is reflected only once.

// Room either side of a line for the cells past an edge.
#define PAD ((REACH_X + WIDTH - 1) / WIDTH * WIDTH)
#define TOP_LINE LINES
#define BOTTOM_LINE (LINES + 1)
#define LINE(field, level, y) (lines[LINE_OF##field(level, (uint)(y))] + PAD)
#define VECTOR_AT(cells) (*(realv*)(cells))

#if defined(__clang__) && defined(__AVX512F__)
// Every unaligned 64-byte load spans two cache lines, so one shuffle of aligned vectors is faster.
#define EIGHT_FROM(i) i, i + 1, i + 2, i + 3, i + 4, i + 5, i + 6, i + 7
#if WIDTH == 8
#define LANES_FROM(i) EIGHT_FROM(i)
#else
#define LANES_FROM(i) EIGHT_FROM(i), EIGHT_FROM(i + 8)
#endif
#define SHIFTED(cells, dx)                                                                      \
  __builtin_shufflevector(VECTOR_AT((cells) - ((dx) < 0) * WIDTH),                              \
                          VECTOR_AT((cells) + ((dx) > 0) * WIDTH), LANES_FROM((dx) + ((dx) < 0) * WIDTH))
#else
#define SHIFTED(cells, dx) CELLS_AT(private, (cells) + (dx))
#endif

// PoCL's prefetch() does nothing.
#ifdef __clang__
#define PREFETCH(address, for_writing) __builtin_prefetch((const void*)(size_t)(address), for_writing, 2)
#else
#define PREFETCH(address, for_writing)
#endif
#define PREFETCH_INPUT(field) PREFETCH(in##field + (newest + 1) * pitch + start + at, 0);
#define PREFETCH_OUTPUT(field) PREFETCH(out##field + oldest * pitch + start + at, 1);

// Writes the cells past the window's left and right edges. The line starts at column `start`.
INLINE void pad_line(real* line, int start, int end, int width, JOIN(REAL, 4) edge_values) {
  for (int i = 1; start == 0 && i <= REACH_X; ++i) {
    line[-i] = LEFT == CONSTANT ? edge_values.z : line[folded(LEFT, i, width)];
  }
  real* last = line + (width - 1 - start);
  for (int i = 1; end >= width && i <= REACH_X; ++i) {
    last[i] = RIGHT == CONSTANT ? edge_values.w : last[-folded(RIGHT, i, width)];
  }
}

#define FETCH_ROW(field)                                                        \
  {                                                                             \
    real* line = LINE(field, 0, newest);                                        \
    global const real* row = in##field + newest * pitch + start;                \
    for (int i = 0; i < cells; i += WIDTH) VECTOR_AT(line + i) = CELLS_AT(global, row + i); \
    pad_line(line, start, end, width, edge_values);                             \
  }
#define FIND_LINE(i, field, dy, dx)                                           \
  const real* from##i = TOP == CONSTANT && y + (dy) < 0 ? lines[TOP_LINE] + PAD \
                        : BOTTOM == CONSTANT && y + (dy) >= height            \
                            ? lines[BOTTOM_LINE] + PAD                        \
                            : LINE(field, level, inside(y + (dy), height, TOP, BOTTOM));
#define READ(i, field, dy, dx) const realv read##i = SHIFTED(from##i + at, dx);
#define FIND_TARGET(field) real* to##field = LINE(field, level + 1, y);
#define WRITE(field) VECTOR_AT(to##field + at) = result##field;
#define PAD_TARGET(field) pad_line(to##field, start, end, width, edge_values);
#define SEND_ROW(field)                                                 \
  {                                                                     \
    const real* line = LINE(field, steps, oldest) - start;              \
    global real* row = out##field + oldest * pitch;                     \
    for (int x = left; x < right; x += WIDTH) CELLS_AT(global, row + x) = VECTOR_AT(line + x); \
  }

// `target` is (top, left, bottom, right). Its left and `strip_cols` are multiples of WIDTH.
kernel void fused_cpu(KERNEL_PARAMETERS, int4 target, int strip_rows, int strip_cols) {
  real lines[LINES + 2][PAD + LINE_CELLS + PAD] __attribute__((aligned(WIDTH * REAL_BYTES)));
  const int top = target.x + get_group_id(1) * strip_rows;
  const int left = target.y + get_group_id(0) * strip_cols;
  const int bottom = min(top + strip_rows, target.z);
  const int right = min(left + strip_cols, target.w);
  const int start = max(left - steps * REACH_X, 0) / WIDTH * WIDTH;
  const int end = (min(right + steps * REACH_X, width) + WIDTH - 1) / WIDTH * WIDTH;
  const int cells = end - start;
  const int share = (cells / WIDTH + steps - 1) / steps * WIDTH;

  // Stray denormals in cells that do not count would still slow some CPUs.
  for (int line = 0; line < LINES + 2; ++line) {
    const real value = line == TOP_LINE ? edge_values.x : line == BOTTOM_LINE ? edge_values.y : 0;
    for (int i = 0; i < PAD + cells + PAD; i += WIDTH) VECTOR_AT(lines[line] + i) = value;
    if (line >= LINES) pad_line(lines[line] + PAD, start, end, width, edge_values);
  }

  for (int newest = max(top - steps * REACH_Y, 0); newest < bottom + steps * REACH_Y; ++newest) {
    if (newest < height) {
      FOR_EACH_INPUT(FETCH_ROW)
    }
    const int oldest = newest - steps * REACH_Y;
    // Each level trails the one before it by the reach.
    for (int level = 0; level < steps; ++level) {
      const int y = newest - (level + 1) * REACH_Y;
      if (y < max(top - (steps - 1 - level) * REACH_Y, 0)) break;
      if (y >= height) continue;
      // The levels share out the prefetching, so that memory works while they compute.
      for (int at = level * share; at < min(cells, (level + 1) * share); at += WIDTH) {
        FOR_EACH_INPUT(PREFETCH_INPUT)
        FOR_EACH_OUTPUT(PREFETCH_OUTPUT)
      }
      FOR_EACH_READ(FIND_LINE)
      FOR_EACH_OUTPUT(FIND_TARGET)
      for (int at = 0; at < cells; at += WIDTH) {
        FOR_EACH_READ(READ)
        UPDATE(y, start + at, level, is_fixed(y, start + at, height, width));
        FOR_EACH_OUTPUT(WRITE)
      }
      FOR_EACH_OUTPUT(PAD_TARGET)
    }
    if (oldest >= top) {
      FOR_EACH_OUTPUT(SEND_ROW)
    }
  }
}
