// The sources of a fold, and two ways for a work-item to take their terms for its CELLS cells. Both
// take them in the same order. It follows vectors.cl and arithmetic.cl, and the generator defines:
//   KIND, SKIPS_NANS, CELLS
//   FEW_EVEN_PARTS  whether moments are of a line of parts, none larger than the first
//   SLIDES  whether the first source's terms, and the cells, follow one another at one stride
//   STAGED  whether that source is then a copy in local memory, of single cells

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

#define UNROLLED _Pragma("unroll")
#define EACH_CELL UNROLLED for (int c = 0; c < CELLS; ++c)

#if STAGED
#define SPACE local
#else
#define SPACE global
#endif

typedef struct __attribute__((aligned(16))) {
  int dy, dx;
  real weight;
} term;

// For moments, the planes are the mean, the sum of squared deviations and the count.
typedef struct {
  SPACE const real *first, *second, *third;
  global const term* terms;
  int count;
  // Whether it has only the first plane, of single cells. Otherwise each has taken `cells`.
  bool is_raw;
  real cells;
} source;

#define SOURCE_PARAMETERS(name)                                                                          \
  global const real *name##0, global const real *name##1, global const real *name##2, int name##_planes, \
      int name##_count, real name##_cells
#define SOURCE(name, terms) {name##0, name##1, name##2, terms, name##_count, name##_planes == 1, name##_cells}

// Where a work-item's cells are in the planes. Those that slide are `stride` apart from the first
// on, and only `wanted` of them need be there.
typedef struct {
  long at[SLIDES ? 1 : CELLS];
  long pitch, stride;
  int wanted;
} places;

// What a source holds at one place. Only moments have more than a value.
typedef struct {
  realv value, squares, count;
} partial;

INLINE partial partial_at(source from, long at) {
  partial part = {CELLS_AT(SPACE, from.first + at), (realv)-0.0f, (realv)from.cells};
  if (KIND == MOMENTS && !from.is_raw) part.squares = CELLS_AT(SPACE, from.second + at);
  if (SKIPS_NANS && from.is_raw) part.count = part.value == part.value ? (realv)1 : (realv)0;
  if (SKIPS_NANS && !from.is_raw) part.count = CELLS_AT(SPACE, from.third + at);
  return part;
}

// Loads what lies at an offset from each cell. Of sliding cells, only those from `first` to `end` are sure
// to be inside a plane. A staged copy has room for the others.
INLINE void load_parts(partial* parts, source from, places item, long offset, int first, int end) {
#if SLIDES
  long step = item.at[0] + offset;
  EACH_CELL {
    from.first += step, from.second += step, from.third += step;
    parts[c] = STAGED || (c >= first && c < end) ? partial_at(from, 0) : (partial){0};
    step = item.stride;
  }
#else
  EACH_CELL parts[c] = partial_at(from, item.at[c] + offset);
#endif
}

// A staged copy starts at its first term.
INLINE long offset_of(source from, int i, long pitch) {
  return STAGED ? 0 : from.terms[i].dy * pitch + from.terms[i].dx;
}

// Each walk runs the statement for every term and every cell `c`, with its `part` and `weight`.
// PAIRED terms start at the second, and have an `opposite` too.
#define FIRST_TERM (KIND == PAIRED)

#if SLIDES
#define IN_PAIRS _Pragma("unroll 1")
#else
#define IN_PAIRS _Pragma("unroll 2")
#endif
#define EACH_LISTED(from, statement)                                         \
  IN_PAIRS for (int i = FIRST_TERM; i < from.count; ++i) {                   \
    const long offset = offset_of(from, i, item.pitch);                      \
    const real weight = from.terms[i].weight;                                \
    partial ahead[CELLS], behind[CELLS];                                     \
    load_parts(ahead, from, item, offset, 0, item.wanted);                   \
    if (FIRST_TERM) load_parts(behind, from, item, -offset, 0, item.wanted); \
    EACH_CELL {                                                              \
      const partial part = ahead[c], opposite = behind[c];                   \
      statement                                                              \
    }                                                                        \
  }

// Term i of cell c is at place i + c along the line, so one load serves all the cells. A block of
// CELLS terms first loads all its new places, which are then in flight together.
#define TAKE_BLOCK(count, statement)                                       \
  UNROLLED for (int i = 0; i < CELLS; ++i) {                               \
    if (i >= (count)) break;                                               \
    const real weight = weights[i];                                        \
    EACH_CELL {                                                            \
      const partial part = ahead[c + i], opposite = behind[CELLS + c - i]; \
      statement                                                            \
    }                                                                      \
  }
#define EACH_SLIDING(from, statement)                                                            \
  {                                                                                              \
    long forth = offset_of(from, 0, item.pitch) + FIRST_TERM * item.stride, back = -item.stride; \
    partial ahead[2 * CELLS], behind[2 * CELLS];                                                 \
    real weights[CELLS];                                                                         \
    load_parts(ahead + CELLS, from, item, forth, 0, from.count - FIRST_TERM + item.wanted - 1);  \
    if (FIRST_TERM) load_parts(behind, from, item, back, 0, item.wanted);                        \
    for (int left = from.count - FIRST_TERM; left > 0; left -= CELLS) {                          \
      EACH_CELL {                                                                                \
        ahead[c] = ahead[CELLS + c];                                                             \
        behind[CELLS + c] = behind[c];                                                           \
        weights[c] = FIRST_TERM && c < left ? (from.terms + (from.count - left))[c].weight : 0;  \
      }                                                                                          \
      forth += CELLS * item.stride, back -= CELLS * item.stride;                                 \
      if (left >= CELLS && (STAGED || item.wanted == CELLS)) {                                   \
        load_parts(ahead + CELLS, from, item, forth, 0, CELLS - (left == CELLS));                \
        if (FIRST_TERM) load_parts(behind, from, item, back, left == CELLS, CELLS);              \
        TAKE_BLOCK(CELLS, statement)                                                             \
      } else {                                                                                   \
        load_parts(ahead + CELLS, from, item, forth, 0, left + item.wanted - 1 - CELLS);         \
        if (FIRST_TERM) load_parts(behind, from, item, back, CELLS + 1 - left, CELLS);           \
        TAKE_BLOCK(left, statement)                                                              \
      }                                                                                          \
    }                                                                                            \
  }

#if STAGED
#define EACH_TERM(statement) EACH_SLIDING(a, statement)
#elif SLIDES
#define EACH_TERM(statement) EACH_SLIDING(a, statement) if (HAS_SECOND_SOURCE) EACH_LISTED(b, statement)
#else
#define EACH_TERM(statement) EACH_LISTED(a, statement) if (HAS_SECOND_SOURCE) EACH_LISTED(b, statement)
#endif
#define HAS_SECOND_SOURCE (KIND != WEIGHTED && KIND != PAIRED)
