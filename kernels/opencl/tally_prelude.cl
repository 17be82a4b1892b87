// A stencil's totals, which each lane of a work-item keeps for itself. The generator defines
// TOTAL_WORDS, FOR_EACH_TOTAL(X) as X(index, KIND, first word, end word, place), and then `tally`,
// which takes some cells' fields as they are now and as they were a step before.

#if REAL_BYTES == 8
#define AS_BITS JOIN(as_, VECTOR(ulong))
typedef VECTOR(ulong) bitsv;
#define LARGEST_IN_PARTS 0x1p1000
#else
#define AS_BITS JOIN(as_, VECTOR(uint))
typedef VECTOR(uint) bitsv;
#define LARGEST_IN_PARTS 0x1p100f
#endif
#define LANE(type, vector, i) (((const type*)&(vector))[i])
#define ONE_IF(flags) ((flags) ? (bitsv)1 : (bitsv)0)
#define SUM_PARTS 3

// A sum is held in a few reals, each of which takes the rounding errors of the one before. What the
// last cannot hold goes to the digits, which is exact too but far slower.
typedef struct {
  bitsv count;
  realv parts[SUM_PARTS];
} lane_sum;

OUT_OF_LINE void add_to_digits(exact_sum* digits, realv values) {
  for (int i = 0; i < WIDTH; ++i) add_exactly(digits, 0, LANE(real, values, i));
}

INLINE void take_sum(lane_sum* sum, exact_sum* digits, realv values) {
  sum->count += ONE_IF(values == values);
  realv rest = fabs(values) < (realv)LARGEST_IN_PARTS ? values : (realv)0;
#pragma unroll
  for (int i = 0; i < SUM_PARTS; ++i) {
    const realv rounded = sum->parts[i] + rest;
    const realv taken = rounded - sum->parts[i];
    rest = (sum->parts[i] - (rounded - taken)) + (rest - taken);
    sum->parts[i] = rounded;
  }
  rest = fabs(values) >= (realv)LARGEST_IN_PARTS ? values : rest;
  if (ANY(rest != (realv)0)) add_to_digits(digits, rest);
}

// As raised(), for every lane.
INLINE bitsv raised_lanes(bitsv keys, realv values, bool rises) {
  const bitsv rising = AS_BITS(ordered(AS_FLAG(values))) ^ SIGN_BIT;
  return values == values ? max(keys, rises ? rising : ~rising) : keys;
}

INLINE bits sum_of_lanes(bitsv counts) {
  bits sum = 0;
  for (int i = 0; i < WIDTH; ++i) sum += LANE(bits, counts, i);
  return sum;
}

INLINE bits greatest_lane(bitsv keys) {
  bits key = 0;
  for (int i = 0; i < WIDTH; ++i) key = max(key, LANE(bits, keys, i));
  return key;
}

INLINE void send_lane_sum(volatile WORDS_SPACE ulong* words, lane_sum sum, exact_sum* digits) {
#pragma unroll
  for (int i = 0; i < SUM_PARTS; ++i) add_to_digits(digits, sum.parts[i]);
  digits->counts[0] = sum_of_lanes(sum.count);
  send_sum(words, digits);
}

// Each kind is kept as a SUM, a COUNT or a KEY, and has a way to take cells.
#define FORM_SUM SUM
#define FORM_MEAN SUM
#define FORM_COUNT COUNT
#define FORM_CHANGED COUNT
#define FORM_MIN KEY
#define FORM_MAX KEY
#define FORM_MAX_CHANGE KEY
#define TAKE_SUM(i, now, before) take_sum(total##i, digits##i, now)
#define TAKE_MEAN TAKE_SUM
#define TAKE_COUNT(i, now, before) *total##i += ONE_IF((now != (realv)0) & (now == now))
#define TAKE_CHANGED(i, now, before) \
  *total##i += ONE_IF((AS_BITS(now) != AS_BITS(before)) & ((now == now) | (before == before)))
#define TAKE_MIN(i, now, before) *total##i = raised_lanes(*total##i, now, false)
#define TAKE_MAX(i, now, before) *total##i = raised_lanes(*total##i, now, true)
#define CHANGE(a, b) ((a != a) != (b != b) ? (realv)INFINITY : fmax(fabs(a - b), (realv)0))
#define TAKE_MAX_CHANGE(i, now, before) \
  *total##i = max(*total##i, SIGN_BIT | AS_BITS(CHANGE(now, before)))
// A cell that is not owned counts as missing.
#define TAKE(kind, i, now, before) TAKE_##kind(i, (owns ? now : (realv)NAN), (owns ? before : (realv)NAN))

// The digits are apart from the rest, which can then stay in registers.
#define DECLARE_SUM(i) lane_sum total##i = {0}; exact_sum digits##i = {0};
#define DECLARE_COUNT(i) bitsv total##i = 0;
#define DECLARE_KEY DECLARE_COUNT
#define PARAMETERS_SUM(i) lane_sum *total##i, exact_sum *digits##i,
#define PARAMETERS_COUNT(i) bitsv *total##i,
#define PARAMETERS_KEY PARAMETERS_COUNT
#define ARGUMENTS_SUM(i) &total##i, &digits##i,
#define ARGUMENTS_COUNT(i) &total##i,
#define ARGUMENTS_KEY ARGUMENTS_COUNT
#define SEND_SUM(i, words) send_lane_sum(words, total##i, &digits##i);
#define SEND_COUNT(i, words) send_count(words, sum_of_lanes(total##i));
#define SEND_KEY(i, words) send_key(words, greatest_lane(total##i));
#define MERGE_SUM ADD_TO_WORD
#define MERGE_COUNT ADD_TO_WORD
#define MERGE_KEY RAISE_WORD

#define DECLARE_TOTAL(i, kind, word, end, place) JOIN(DECLARE_, FORM_##kind)(i)
#define TOTAL_PARAMETERS(i, kind, word, end, place) JOIN(PARAMETERS_, FORM_##kind)(i)
#define TOTAL_ARGUMENTS(i, kind, word, end, place) JOIN(ARGUMENTS_, FORM_##kind)(i)
#define CELL_PARAMETER(field) , realv now##field, realv before##field
#define CELL_ARGUMENT(field) , now##field, before##field
#define TALLY_PARAMETERS \
  FOR_EACH_TOTAL(TOTAL_PARAMETERS) UNIFORM_PARAMETERS, int y, int x ALONG_PARAMETER, int level, \
      flagv owns FOR_EACH_TALLIED(CELL_PARAMETER)
#define TALLY(y, x, owns) \
  tally(FOR_EACH_TOTAL(TOTAL_ARGUMENTS) UNIFORMS, y, x ALONG_ARGUMENT, steps, owns FOR_EACH_TALLIED(CELL_ARGUMENT))
#define TOTALS_PARAMETERS , global ulong* words, long first_word

#if WIDTH > 1
#define DECLARE_TOTALS FOR_EACH_TOTAL(DECLARE_TOTAL)
#define SEND_TOTAL(i, kind, word, end, place) JOIN(SEND_, FORM_##kind)(i, words + first_word + word)
#define SEND_TOTALS FOR_EACH_TOTAL(SEND_TOTAL)
#else
// A group adds up its own words first, since atomics from every work-item would queue up.
#define DECLARE_TOTALS local ulong group_words[TOTAL_WORDS]; FOR_EACH_TOTAL(DECLARE_TOTAL)
#define SEND_TOTAL(i, kind, word, end, place) JOIN(SEND_, FORM_##kind)(i, group_words + word)
#define MERGE_TOTAL(i, kind, word, end, place)                                                        \
  for (int at = word + get_local_id(0); at < end; at += get_local_size(0)) {                          \
    if (group_words[at] != 0) JOIN(MERGE_, FORM_##kind)(global, words + first_word + at, group_words[at]); \
  }
#define SEND_TOTALS                                                                          \
  for (int at = get_local_id(0); at < TOTAL_WORDS; at += get_local_size(0)) group_words[at] = 0; \
  barrier(CLK_LOCAL_MEM_FENCE);                                                              \
  FOR_EACH_TOTAL(SEND_TOTAL)                                                                 \
  barrier(CLK_LOCAL_MEM_FENCE);                                                              \
  FOR_EACH_TOTAL(MERGE_TOTAL)
#endif
