// Totals that do not depend on the order of their cells. A work-item keeps its own, and at its end
// adds them atomically to words that started as 0. It needs `real`, REAL_BYTES and LONG_ATOMICS.

#if LONG_ATOMICS
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
#define ADD_TO_WORD(space, word, value) atom_add(word, value)
#define RAISE_WORD(space, word, key) atom_max(word, key)
#else
// A word is read only once all have added to it, so its halves may be added apart, with the carry.
// The key of a float32 fits the low half.
#define HALF(space, word, index) ((volatile space uint*)(word) + (index))
#define ADD_TO_WORD(space, word, value)                   \
  atomic_add(HALF(space, word, 1), (uint)((value) >> 32) + \
                                       (atomic_add(HALF(space, word, 0), (uint)(value)) > ~(uint)(value)))
#define RAISE_WORD(space, word, key) atomic_max(HALF(space, word, 0), (uint)(key))
#endif

#ifndef WORDS_SPACE
#define WORDS_SPACE global
#endif

#if REAL_BYTES == 8
typedef ulong bits;
#define BITS_OF as_ulong
#define FRACTION_BITS 52
#define SUM_DIGITS 68
#define SQUARE_DIGITS 134
#else
typedef uint bits;
#define BITS_OF as_uint
#define FRACTION_BITS 23
#define SUM_DIGITS 11
#define SQUARE_DIGITS 20
#endif
#define SIGN_BIT ((bits)1 << (8 * REAL_BYTES - 1))
#define TOTALS_INLINE static inline __attribute__((always_inline))

// A key rises with its value, and is never 0. Keys that fall with it serve for a minimum.
TOTALS_INLINE bits raised(bits key, real value, bool rises) {
  const bits rising = BITS_OF(value) & SIGN_BIT ? ~BITS_OF(value) : BITS_OF(value) | SIGN_BIT;
  return value == value ? max(key, rises ? rising : ~rising) : key;
}

TOTALS_INLINE void send_key(volatile WORDS_SPACE ulong* word, bits key) {
  if (key != 0) RAISE_WORD(WORDS_SPACE, word, (ulong)key);
}

TOTALS_INLINE void send_count(volatile WORDS_SPACE ulong* word, ulong count) {
  if (count != 0) ADD_TO_WORD(WORDS_SPACE, word, count);
}

// A sum is one long fixed-point integer, in 32-bit digits that each have room for carries. Its unit
// is the smallest denormal, or the square of that.
TOTALS_INLINE void add_shifted(long* digits, ulong magnitude, int shift, long sign) {
  const ulong low = magnitude << (shift % 32);
  digits[shift / 32] += sign * (uint)low;
  digits[shift / 32 + 1] += sign * (long)(low >> 32);
  digits[shift / 32 + 2] += sign * (long)(magnitude >> 32 >> (32 - shift % 32));
}

TOTALS_INLINE void send_digits(volatile WORDS_SPACE ulong* words, const long* digits, int count) {
  long carry = 0;
  for (int i = 0; i < count; ++i) {
    carry += digits[i];
    send_count(words + i, i + 1 < count ? (ulong)(uint)carry : (ulong)carry);
    carry >>= 32;
  }
}

typedef struct {
  uint counts[3];  // The cells that are not NaN, and those that are inf and -inf.
  long digits[SUM_DIGITS];
} exact_sum;

// `squares` has SQUARE_DIGITS, or is null.
TOTALS_INLINE void add_exactly(exact_sum* sum, long* squares, real value) {
  sum->counts[0] += value == value;
  sum->counts[1] += value == INFINITY;
  sum->counts[2] += value == -INFINITY;
  if (!isfinite(value) || value == 0) return;
  const int exponent = (BITS_OF(value) & ~SIGN_BIT) >> FRACTION_BITS;
  const ulong leading_one = (ulong)1 << FRACTION_BITS;
  const ulong magnitude = (BITS_OF(value) & (leading_one - 1)) | (exponent > 0 ? leading_one : 0);
  const int shift = max(exponent - 1, 0);
  add_shifted(sum->digits, magnitude, shift, value < 0 ? -1 : 1);
  if (!squares) return;
  add_shifted(squares, magnitude * magnitude, 2 * shift, 1);
  if (REAL_BYTES == 8) add_shifted(squares, mul_hi(magnitude, magnitude), 2 * shift + 64, 1);
}

TOTALS_INLINE void send_sum(volatile WORDS_SPACE ulong* words, const exact_sum* sum) {
  for (int i = 0; i < 3; ++i) send_count(words + i, sum->counts[i]);
  send_digits(words + 3, sum->digits, SUM_DIGITS);
}
