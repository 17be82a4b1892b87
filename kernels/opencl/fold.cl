// Folds, for each cell of a plane, the cells at listed offsets in one or two others. The list is
// data, so one kernel serves every size of window. It follows vectors.cl and arithmetic.cl, and the
// generator defines KIND, SKIPS_NANS, ITEM_ROWS, ITEM_COLS and GROUP_COLS.
//
// A work-item takes CELLS rows at once, which keeps several loads in flight.

// In the order of FoldPass::Kind.
#define SUM 0
#define LEAST 1
#define GREATEST 2
#define WEIGHTED 3
#define PAIRED 4
#define MOMENTS 5
#define MEDIAN 6
#define PERCENTILE 7
#define MODE 8

#define CELLS (KIND >= MEDIAN ? 1 : KIND == MOMENTS ? 2 : WIDTH > 1 ? 8 : 4)
#define EACH_CELL _Pragma("unroll") for (int c = 0; c < CELLS; ++c)

typedef struct __attribute__((aligned(16))) {
  int dy, dx;
  real weight;
} term;

// For moments, the planes are the mean, the sum of squared deviations and the count.
typedef struct {
  global const real *first, *second, *third;
  global const term* terms;
  int count;
  // Whether it has only the first plane, of single cells. Otherwise each has taken `cells`.
  bool is_raw;
  real cells;
} source;

INLINE long offset_of(source from, int i, long pitch) {
  return from.terms[i].dy * pitch + from.terms[i].dx;
}
#define LOAD(plane, offset) CELLS_AT(global, (plane) + at[c] + (offset))

#if KIND < MOMENTS

INLINE void take_terms(realv* results, source from, int first, const long* at, long pitch) {
#pragma unroll 2
  for (int i = first; i < from.count; ++i) {
    const long offset = offset_of(from, i, pitch);
    const real weight = from.terms[i].weight;
    EACH_CELL {
      const realv cell = LOAD(from.first, offset);
      results[c] = KIND == SUM        ? results[c] + cell
                   : KIND == LEAST    ? least(results[c], cell)
                   : KIND == GREATEST ? greatest(results[c], cell)
                   : KIND == WEIGHTED ? results[c] + weight * cell
                                      : results[c] + weight * (LOAD(from.first, -offset) + cell);
    }
  }
}

INLINE void fold_cells(realv results[][CELLS], source a, source b, const long* at, long pitch, real number) {
  EACH_CELL {
    results[0][c] = LOAD(a.first, offset_of(a, 0, pitch));
    if (KIND == WEIGHTED) results[0][c] *= a.terms[0].weight;
  }
  take_terms(results[0], a, 1, at, pitch);
  if (KIND < WEIGHTED) take_terms(results[0], b, 0, at, pitch);
  if (KIND == PAIRED) EACH_CELL results[0][c] *= number;
}

#elif KIND == MOMENTS

// Runs the statement for each term of both sources, with its `mean`, `count` and `squares`.
#define EACH_TERM(statement)                                                                  \
  _Pragma("unroll") for (int s = 0; s < 2; ++s) {                                             \
    const source from = s == 0 ? a : b;                                                       \
    for (int i = 0; i < from.count; ++i) {                                                    \
      const long offset = offset_of(from, i, pitch);                                          \
      EACH_CELL {                                                                             \
        const realv mean = LOAD(from.first, offset);                                          \
        const realv squares = from.is_raw ? (realv)0 : LOAD(from.second, offset);             \
        const realv count = !SKIPS_NANS   ? (realv)from.cells                                 \
                            : from.is_raw ? (mean == mean ? (realv)1 : (realv)0)              \
                                          : LOAD(from.third, offset);                         \
        statement                                                                             \
      }                                                                                       \
    }                                                                                         \
  }
#define IF_THERE(value) (SKIPS_NANS ? (count > (realv)0 ? (value) : (realv)0) : (value))

// Two passes over the parts, so that the variance is no difference of large numbers. The first takes
// distances from one of the means, and so equal cells give exactly their value and 0.
INLINE void fold_cells(realv results[][CELLS], source a, source b, const long* at, long pitch, real number) {
  realv *centre = results[0], *spread = results[1], *all = results[2], distance[CELLS];
  EACH_CELL {
    centre[c] = LOAD(a.first, offset_of(a, 0, pitch));
    spread[c] = all[c] = distance[c] = 0;
  }
  EACH_TERM(
    if (SKIPS_NANS) centre[c] = all[c] > (realv)0 ? centre[c] : mean;
    distance[c] += IF_THERE(count * (mean - centre[c]));
    all[c] += count;
  )
  EACH_CELL centre[c] += distance[c] / all[c];
  EACH_TERM(spread[c] += IF_THERE(squares + count * ((mean - centre[c]) * (mean - centre[c])));)
}

#else

// Runs the statement for each term, with a `key` that is in the order of the cells. NaNs come last.
// The two zeros are one value to a mode, but a median tells them apart.
#define EACH_KEY(statement)                                                                         \
  for (int i = 0; i < a.count; ++i) {                                                               \
    const realv cell = CELLS_AT(global, a.first + at[0] + offset_of(a, i, pitch));                  \
    const flagv key = cell == cell ? ordered(AS_FLAG(KIND == MODE ? cell + (realv)0 : cell)) : LAST_KEY; \
    statement                                                                                       \
  }
#define LAST_KEY ((flagv)MAGNITUDE_BITS)
#define ONE_IF(flags) ((flags) ? (flagv)1 : (flagv)0)

// It goes through the distinct values from the least, so few classes take few turns.
INLINE realv commonest(source a, const long* at, long pitch) {
  flagv best = LAST_KEY, most = 0;
  for (flagv value = ~LAST_KEY; ANY(value != LAST_KEY);) {
    flagv votes = 0, next = LAST_KEY;
    EACH_KEY(votes += ONE_IF(key == value); next = key > value ? min(next, key) : next;)
    votes = value == LAST_KEY ? (flagv)0 : votes;
    best = votes > most ? value : best;
    most = max(most, votes);
    value = next;
  }
  return AS_REAL(ordered(best));
}

// How the keys fall about a pivot, and the nearest on each side.
typedef struct {
  flagv not_above, last, next;
} split;

INLINE split split_at(source a, const long* at, long pitch, flagv pivot) {
  flagv not_above = 0, last = ~LAST_KEY, next = LAST_KEY;
  EACH_KEY(
    not_above += ONE_IF(key <= pivot);
    last = key <= pivot ? max(last, key) : last;
    next = key <= pivot ? next : min(next, key);
  )
  return (split){not_above, last, next};
}

// The value at `place` among the sorted cells, interpolated as NumPy's is. It bisects the keys between
// `first` and `found`. Each bound moves on to a cell's key, so the turns follow the count and not the bits.
INLINE realv at_place(source a, const long* at, long pitch, realv place, flagv first, flagv found) {
  const flagv rank = TO_FLAG(place);
  while (ANY(first < found)) {
    const split parts = split_at(a, at, pitch, hadd(first, found));
    first = parts.not_above > rank ? first : parts.next;
    found = parts.not_above > rank ? parts.last : found;
  }
  const split parts = split_at(a, at, pitch, found);
  const realv low = AS_REAL(ordered(found));
  const realv high = parts.not_above > rank + (flagv)1 ? low : AS_REAL(ordered(parts.next));
  const realv share = place - TO_REAL(rank);
  if (KIND == MEDIAN) return share == (realv)0 ? low : (low + high) * (realv)0.5f;
  return (share == (realv)0) | (low == high) ? low
         : share < (realv)0.5f               ? low + (high - low) * share
                                             : high - (high - low) * ((realv)1 - share);
}

// A place that only rounding keeps from being whole, as with 100/3 of four cells, is that cell's.
INLINE realv percentile_place(realv last, real percentile) {
  const realv place = last * percentile / (realv)100;
  return fabs(place - rint(place)) <= place * (realv)(2 / ONE_OVER_EPSILON) ? rint(place) : place;
}

INLINE void fold_cells(realv results[][CELLS], source a, source b, const long* at, long pitch, real number) {
  flagv present = 0, least_key = LAST_KEY, greatest_key = ~LAST_KEY;
  EACH_KEY(present += ONE_IF(key != LAST_KEY); least_key = min(least_key, key); greatest_key = max(greatest_key, key);)
  const realv last = TO_REAL(max(present - (flagv)1, (flagv)0));
  const realv place = KIND == MEDIAN ? last / (realv)2 : percentile_place(last, number);
  const realv value = KIND == MODE ? commonest(a, at, pitch) : at_place(a, at, pitch, place, least_key, greatest_key);
  results[0][0] = present >= (flagv)(SKIPS_NANS ? 1 : a.count) ? value : (realv)NAN;
}

#endif

#define SOURCE_PARAMETERS(name) \
  global const real *name##0, global const real *name##1, global const real *name##2, int name##_planes, \
      int name##_count, real name##_cells
#define SOURCE(name, terms) {name##0, name##1, name##2, terms, name##_count, name##_planes == 1, name##_cells}

// `cells` is (top, left, bottom, right) in the planes, and its left is a multiple of WIDTH. Rows that
// are `row_stride` apart read much the same cells, so they are taken one after another.
kernel void fold(global const ulong* workspace, long first_word, SOURCE_PARAMETERS(a), SOURCE_PARAMETERS(b),
                 global real* restrict out0, global real* restrict out1, global real* restrict out2,
                 int out_planes, real number, long pitch, int4 cells, int row_stride, int groups_across) {
  global const term* terms = (global const term*)(workspace + first_word);
  const source first = SOURCE(a, terms), second = SOURCE(b, terms + a_count);
  const int rows_in_lap = (cells.z - cells.x + row_stride - 1) / row_stride;
  const int item_row = get_group_id(0) / groups_across * (get_local_size(0) / GROUP_COLS) + get_local_id(0) / GROUP_COLS;
  const int left = cells.y + (get_group_id(0) % groups_across * GROUP_COLS + get_local_id(0) % GROUP_COLS) * ITEM_COLS;
  const int end = min((item_row + 1) * ITEM_ROWS, rows_in_lap * row_stride);
  for (int turn = item_row * ITEM_ROWS; turn < end; turn += CELLS) {
    long starts[CELLS];
    bool is_wanted[CELLS];
    EACH_CELL {
      const int y = cells.x + (row_stride == 1 ? turn + c : (turn + c) % rows_in_lap * row_stride + (turn + c) / rows_in_lap);
      is_wanted[c] = turn + c < end && y < cells.z;
      starts[c] = min(y, cells.z - 1) * pitch;
    }
    for (int x = left; x < min(left + ITEM_COLS, cells.w); x += WIDTH) {
      long at[CELLS];
      realv results[3][CELLS];
      EACH_CELL at[c] = starts[c] + x;
      fold_cells(results, first, second, at, pitch, number);
      EACH_CELL {
        if (!is_wanted[c]) continue;
        const bool is_variance = KIND == MOMENTS && out_planes == 1;
        CELLS_AT(global, out0 + at[c]) = is_variance ? results[1][c] / results[2][c] : results[0][c];
        if (KIND == MOMENTS && out_planes > 1) CELLS_AT(global, out1 + at[c]) = results[1][c];
        if (KIND == MOMENTS && out_planes > 2) CELLS_AT(global, out2 + at[c]) = results[2][c];
      }
    }
  }
}
