// One Stage of `coarsen`. CELL and RESULT are types, and ADDS and HAS_COUNTS are 0 or 1.
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

// The first and the end of a part's cells. `cuts` is a Cuts.
long2 cells_of(long part, long4 cuts) {
  const long block = cuts.z == 1 ? part : part / cuts.z;
  const long first = block * cuts.y + (part - block * cuts.z) * cuts.w;
  return (long2)(first, min(first + cuts.w, min((block + 1) * cuts.y, cuts.x)));
}

// A box is its top, left, rows and columns. Each work-item makes one cell. A least value is the
// greatest with `sign` -1.
kernel void fold_parts(global const CELL* cells, long cells_at, global const CELL* counts,
                       long counts_at, long4 from, global RESULT* results, long results_at,
                       global RESULT* new_counts, long new_counts_at, long4 to, long4 row_cuts,
                       long4 col_cuts, int is_last, int is_mean, float sign, RESULT limit,
                       global ulong* words) {
  const long place = get_global_id(0);
  if (place >= to.z * to.w) return;
  const long row = place / to.w;
  const long2 rows = cells_of(to.x + row, row_cuts) - from.x;
  const long2 cols = cells_of(to.y + place - row * to.w, col_cuts) - from.y;
  const int width = cols.y - cols.x;
  RESULT result = ADDS ? 0 : NAN;
  long count = 0;
  bool is_large = false;
  for (long first = rows.x * from.w + cols.x; first < rows.y * from.w; first += from.w) {
    global const CELL* const line = cells + cells_at + first;
#if ADDS
    // Each row is added alone, so that the processor can overlap them.
    RESULT sum = 0;
    for (int i = 0; i < width; ++i) {
      // A partial sum that is NaN is not missing: it has met both infinities.
      const bool is_there = HAS_COUNTS || line[i] == line[i];
      sum += is_there ? line[i] : 0;
      count += HAS_COUNTS ? (long)counts[counts_at + first + i] : is_there;
      // Whole numbers that a float holds are far below the limit.
      if (sizeof(CELL) == 8) is_large |= (fabs(sum) >= limit) | (fabs(line[i]) >= limit);
    }
    result += sum;
    is_large |= fabs(result) >= limit;
#else
    for (int i = 0; i < width; ++i)
      result = (result != result) | (sign * line[i] > result) ? sign * line[i] : result;
#endif
  }
#if ADDS
  if (!is_last) {
    new_counts[new_counts_at + place] = count;
  } else {
    result = count == 0 ? NAN : is_mean ? result / count : result;
  }
#else
  result *= sign;
  is_large = is_last && fabs(result) >= limit;
#endif
  results[results_at + place] = result;
  if (is_large) words[0] = 1;
}
