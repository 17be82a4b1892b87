// Folds, for each cell of a plane, the cells at listed offsets in one or two others. The list is
// data, so one kernel serves every size of window. It follows fold_terms.cl, and defines fold_cells().

#if KIND < MOMENTS

INLINE void fold_cells(realv results[][CELLS], source a, source b, places item, real number) {
  realv* so_far = results[0];
  partial own[CELLS];
  if (KIND == PAIRED) load_parts(own, a, item, 0, 0, item.wanted);
  // Adding to -0 changes no bit.
  EACH_CELL so_far[c] = KIND == PAIRED ? own[c].value
                                       : (realv)(KIND == LEAST ? INFINITY : KIND == GREATEST ? -INFINITY : -0.0f);
  EACH_TERM(
    so_far[c] = KIND == SUM        ? so_far[c] + part.value
                : KIND == LEAST    ? least(so_far[c], part.value)
                : KIND == GREATEST ? greatest(so_far[c], part.value)
                : KIND == WEIGHTED ? so_far[c] + weight * part.value
                                   : fma((realv)weight, opposite.value + part.value, so_far[c]);
  )
  if (KIND == PAIRED) EACH_CELL so_far[c] *= number;
}

#elif KIND == MOMENTS

#define IF_THERE(value, otherwise) (SKIPS_NANS ? (part.count > (realv)0 ? (value) : (otherwise)) : (value))

// Distances are taken from one of the means, so that the variance is no difference of large numbers,
// and equal cells give exactly their value and 0.
INLINE void fold_cells(realv results[][CELLS], source a, source b, places item, real number) {
  realv *centre = results[0], *spread = results[1], *all = results[2], distance[CELLS];
  partial firsts[CELLS];
  load_parts(firsts, a, item, offset_of(a, 0, item.pitch), 0, item.wanted);
  EACH_CELL {
    centre[c] = firsts[c].value;
    spread[c] = distance[c] = 0;
    all[c] = SKIPS_NANS ? 0 : a.count * a.cells + b.count * b.cells;
  }
#if FEW_EVEN_PARTS
  // The squares about that mean exceed the spread by at most the number of parts, so one pass will do.
  EACH_TERM(
    const realv apart = part.value - centre[c];
    distance[c] += part.count * apart;
    spread[c] = fma(part.count * apart, apart, spread[c] + part.squares);
  )
  EACH_CELL {
    const realv shift = distance[c] / all[c], rest = fma(-shift, distance[c], spread[c]);
    centre[c] += shift;
    // Squares that underflow may leave less than nothing.
    spread[c] = rest < (realv)0 ? (realv)0 : rest;
  }
#else
  EACH_TERM(
    if (SKIPS_NANS) centre[c] = all[c] > (realv)0 ? centre[c] : part.value;
    if (SKIPS_NANS) all[c] += part.count;
    distance[c] = IF_THERE(fma(part.count, part.value - centre[c], distance[c]), distance[c]);
  )
  EACH_CELL centre[c] += distance[c] / all[c];
  EACH_TERM(
    const realv apart = part.value - centre[c];
    spread[c] = IF_THERE(fma(part.count * apart, apart, spread[c] + part.squares), spread[c]);
  )
#endif
}

#else

// Runs the statement for each term, with a `key` that is in the order of the cells. NaNs come last.
// The two zeros are one value to a mode, but a median tells them apart.
#define EACH_KEY(statement)                                                                              \
  for (int i = 0; i < a.count; ++i) {                                                                    \
    const realv cell = CELLS_AT(global, a.first + item.at[0] + offset_of(a, i, item.pitch));             \
    const flagv key = cell == cell ? ordered(AS_FLAG(KIND == MODE ? cell + (realv)0 : cell)) : LAST_KEY; \
    statement                                                                                            \
  }
#define LAST_KEY ((flagv)MAGNITUDE_BITS)
#define ONE_IF(flags) ((flags) ? (flagv)1 : (flagv)0)

// It goes through the distinct values from the least, so few classes take few turns.
INLINE realv commonest(source a, places item) {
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

INLINE split split_at(source a, places item, flagv pivot) {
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
INLINE realv at_place(source a, places item, realv place, flagv first, flagv found) {
  const flagv rank = TO_FLAG(place);
  while (ANY(first < found)) {
    const split parts = split_at(a, item, hadd(first, found));
    first = parts.not_above > rank ? first : parts.next;
    found = parts.not_above > rank ? parts.last : found;
  }
  const split parts = split_at(a, item, found);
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

INLINE void fold_cells(realv results[][CELLS], source a, source b, places item, real number) {
  flagv present = 0, least_key = LAST_KEY, greatest_key = ~LAST_KEY;
  EACH_KEY(present += ONE_IF(key != LAST_KEY); least_key = min(least_key, key); greatest_key = max(greatest_key, key);)
  const realv last = TO_REAL(max(present - (flagv)1, (flagv)0));
  const realv place = KIND == MEDIAN ? last / (realv)2 : percentile_place(last, number);
  const realv value = KIND == MODE ? commonest(a, item) : at_place(a, item, place, least_key, greatest_key);
  results[0][0] = present >= (flagv)(SKIPS_NANS ? 1 : a.count) ? value : (realv)NAN;
}

#endif

// Moments that go into one plane are the variance.
#define RESULT(plane) \
  (KIND == MOMENTS && plane == 0 && out_planes == 1 ? results[1][c] / results[2][c] : results[plane][c])
#define HAS_PLANE(plane) (plane == 0 || (KIND == MOMENTS && out_planes > plane))
#define EACH_PLANE(X) X(0) X(1) X(2)

// `cells` is (top, left, bottom, right) in the planes, and its left is a multiple of WIDTH. The
// first source's terms are `step` apart, unless that is 0.
#define FOLD_PARAMETERS                                                                                   \
  global const ulong *workspace, long first_word, SOURCE_PARAMETERS(a), SOURCE_PARAMETERS(b),             \
      global real *restrict out0, global real *restrict out1, global real *restrict out2, int out_planes, \
      real number, long pitch, int4 cells, int step_down, int step_across, int groups_across
#define TERMS ((global const term*)(workspace + first_word))
#define ITEM_ROW ((int)get_group_id(0) / groups_across * GROUP_ROWS + (int)get_local_id(0) / GROUP_COLS)
#define ITEM_COL ((int)get_group_id(0) % groups_across * GROUP_COLS + (int)get_local_id(0) % GROUP_COLS)
