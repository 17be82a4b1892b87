// Copies or fills a batch of rectangles in one launch. All lengths are in 32-bit words, or in cells
// if the host defines FROM and TO, two types to convert between, with FROM_HALF and TO_HALF.
//
// The host defines WIDTH, the words that a work-item moves at once; ROWS and COLUMNS, what a
// work-group takes; and FOR_EACH_PIECE. Pieces come as arguments, since a table in a buffer would
// have to queue for the link behind whole tiles. A piece is
//   (source offset, target offset, source pitch << 32 | target pitch, rows << 32 | columns).
// A source pitch of 0 marks a fill, and the source offset then holds a pair of words to repeat.

#if WIDTH == 1
#define MOVE(from, to) (*(to) = *(from))
#else
// PoCL's vload16 would move the words two at a time.
typedef struct __attribute__((packed, aligned(4))) {
  uint16 words;
} unaligned;
#define MOVE(from, to) (((global unaligned*)(to))->words = ((global const unaligned*)(from))->words)
#endif

// A tile's rows are too short for a CPU to see that they are a stream. PoCL's prefetch() does nothing.
#if WIDTH > 1 && (defined(__x86_64__) || defined(__aarch64__))
#define PREFETCH(address, for_writing) __builtin_prefetch((const void*)(size_t)(address), for_writing, 2)
#else
#define PREFETCH(address, for_writing)
#endif
#define ROWS_AHEAD 4

#define PARAMETER(i) , ulong4 piece##i
#define PICK(i) case i: piece = piece##i; break;

#ifdef FROM
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#define CONVERTS 1
#else
#define CONVERTS 0
#define FROM uint
#define TO uint
#endif

kernel void copy_pieces(global const FROM* source,
                        global TO* target FOR_EACH_PIECE(PARAMETER), uint groups_across) {
  ulong4 piece = 0;
  switch (get_group_id(1)) { FOR_EACH_PIECE(PICK) }
  const ulong source_pitch = piece.z >> 32;
  const ulong target_pitch = (uint)piece.z;
  const long first_row = get_group_id(0) / groups_across * ROWS;
  const uint first_column = get_group_id(0) % groups_across * COLUMNS;
  const int rows = min((long)(piece.w >> 32) - first_row, (long)ROWS);
  const uint columns = clamp((long)(uint)piece.w - first_column, 0L, (long)COLUMNS);
  const uint lane = get_local_id(0);
  const uint lanes = get_local_size(0);
  target += piece.y + first_row * target_pitch + first_column;

#if CONVERTS
  source += piece.x + first_row * source_pitch + first_column;
  for (int y = 0; y < rows; ++y, source += source_pitch, target += target_pitch) {
    for (size_t x = WIDTH > 1 ? 0 : lane; x < columns; x += WIDTH > 1 ? 1 : lanes) {
#if FROM_HALF
      target[x] = vload_half(x, source);
#elif TO_HALF
      vstore_half((float)source[x], x, target);
#else
      target[x] = (TO)source[x];
#endif
    }
  }
#else
  if (source_pitch == 0) {
    for (int y = 0; y < rows; ++y) {
      for (uint x = lane; x < columns; x += lanes) {
        target[y * target_pitch + x] = piece.x >> (x % 2 * 32);
      }
    }
    return;
  }

  source += piece.x + first_row * source_pitch + first_column;
  if (WIDTH == 1 && rows == ROWS) {
    // A GPU needs many loads in flight to reach its bandwidth.
    for (uint x = lane; x < columns; x += lanes) {
      uint words[ROWS];
#pragma unroll
      for (int y = 0; y < ROWS; ++y) words[y] = source[y * source_pitch + x];
#pragma unroll
      for (int y = 0; y < ROWS; ++y) target[y * target_pitch + x] = words[y];
    }
    return;
  }
  for (int y = 0; y < rows; ++y, source += source_pitch, target += target_pitch) {
    uint x = lane * WIDTH;
    for (; x + WIDTH <= columns; x += lanes * WIDTH) {
      PREFETCH(source + x + ROWS_AHEAD * source_pitch, 0);
      PREFETCH(target + x + ROWS_AHEAD * target_pitch, 1);
      MOVE(source + x, target + x);
    }
    for (; x < columns; ++x) target[x] = source[x];
  }
#endif
}
