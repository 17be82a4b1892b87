// Adds a tile's cells to the words that reductions.cpp describes. Work-items take runs of RUN cells
// in turn. MOMENTS says whether the sum and the sum of squares are wanted too.
//
// With GUARDS_NORM, the first word holds CLBlast's norm of the tile. Nothing is done unless that is
// so large or so small that its squares may have overflowed or lost their bits.

#if REAL_BYTES == 8
#define LEAST_SAFE_NORM 0x1p-400
#else
#define LEAST_SAFE_NORM 0x1p-40f
#endif

#define WORD_COUNT (MOMENTS ? 8 + SUM_DIGITS + SQUARE_DIGITS : 5)

kernel void summarize(global const real* cells, long offset, long count, global ulong* words) {
  const real norm = *(global const real*)words;
  if (GUARDS_NORM && norm > LEAST_SAFE_NORM && norm < INFINITY) return;
  uint present = 0, nonzero = 0;
  bits least = 0, greatest = 0;
  exact_sum sum = {0};
  long squares[SQUARE_DIGITS] = {0};
#if RUN == 1 && !MOMENTS
#pragma unroll 8
#endif
  for (long run = get_global_id(0) * RUN; run < count; run += get_global_size(0) * RUN) {
    for (int i = 0; i < (RUN == 1 ? 1 : min((long)RUN, count - run)); ++i) {
      const real value = cells[offset + run + i];
      present += value == value;
      nonzero += value != 0 && value == value;
      least = raised(least, value, false);
      greatest = raised(greatest, value, true);
      if (MOMENTS) add_exactly(&sum, squares, value);
    }
  }

  // A group adds up its own words first, since atomics from every work-item would queue up.
  local ulong own[WORD_COUNT];
  for (int i = get_local_id(0); i < WORD_COUNT; i += get_local_size(0)) own[i] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  send_count(own + 1, present);
  send_count(own + 2, nonzero);
  send_key(own + 3, least);
  send_key(own + 4, greatest);
  if (MOMENTS) {
    send_sum(own + 5, &sum);
    send_digits(own + 8 + SUM_DIGITS, squares, SQUARE_DIGITS);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int i = get_local_id(0); i < WORD_COUNT; i += get_local_size(0)) {
    if (own[i] == 0) continue;
    i == 3 || i == 4 ? RAISE_WORD(global, words + i, own[i]) : ADD_TO_WORD(global, words + i, own[i]);
  }
}
