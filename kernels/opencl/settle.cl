// Turns the complete words of a step's totals into reals, where the step's kernels can read them.

// A mean's quotient runs on for this many digits below the smallest denormal.
#define FRACTION_DIGITS 1
#define ALL_DIGITS (FRACTION_DIGITS + SUM_DIGITS + 2)

// The exact sum over `divisor`, rounded once, to the nearest even.
OUT_OF_LINE real rounded_sum(global const ulong* words, ulong divisor) {
  if (words[1] != 0 || words[2] != 0) return (words[1] != 0 ? INFINITY : 0) - (words[2] != 0 ? INFINITY : 0);
  if (divisor == 0) return NAN;
  uint digits[ALL_DIGITS] = {0};
  long sign = -1, carry = -1;
  while (carry < 0) {
    sign = -sign;
    carry = 0;
    for (int i = 0; i < SUM_DIGITS + 2; ++i, carry >>= 32) {
      if (i < SUM_DIGITS) carry += sign * (long)words[3 + i];
      digits[FRACTION_DIGITS + i] = (uint)carry;
    }
  }
  // A grid has at most 2^48 cells, so the remainder has room for half a digit.
  ulong rest = 0;
  for (int i = ALL_DIGITS - 1; divisor > 1 && i >= 0; --i) {
    const ulong high = rest << 16 | digits[i] >> 16;
    const ulong low = high % divisor << 16 | (digits[i] & 0xffff);
    digits[i] = high / divisor << 16 | low / divisor;
    rest = low % divisor;
  }
  int top = ALL_DIGITS - 1;
  while (top > 0 && digits[top] == 0) --top;
  const int first_bit = 32 * top + 31 - clz(digits[top]);
  const int last_bit = max(first_bit - FRACTION_BITS, 32 * FRACTION_DIGITS);
  ulong kept = 0;
  for (int bit = first_bit; bit >= last_bit - 1; --bit) kept = kept << 1 | (digits[bit / 32] >> bit % 32 & 1);
  bool has_more = rest != 0 || (digits[(last_bit - 1) / 32] & ((1U << (last_bit - 1) % 32) - 1)) != 0;
  for (int i = 0; i < (last_bit - 1) / 32; ++i) has_more = has_more || digits[i] != 0;
  const ulong mantissa = (kept >> 1) + ((kept & 1) != 0 && (has_more || (kept & 2) != 0));
  // The leading one, and any carry from the rounding, add themselves to the exponent.
  const ulong size = ((ulong)(last_bit - 32 * FRACTION_DIGITS) << FRACTION_BITS) + mantissa;
  return JOIN(as_, REAL)((bits)min(size, (ulong)EXPONENT_BITS) | (sign < 0 ? SIGN_BIT : 0));
}

INLINE real value_of_key(bits key, bool rises) {
  const bits rising = rises ? key : ~key;
  return key == 0 ? (real)NAN : JOIN(as_, REAL)(rising & SIGN_BIT ? rising ^ SIGN_BIT : ~rising);
}

#define VALUE_SUM(words) rounded_sum(words, 1)
#define VALUE_MEAN(words) rounded_sum(words, *(words))
#define VALUE_COUNT(words) (real)*(words)
#define VALUE_MIN(words) value_of_key(*(words), false)
#define VALUE_MAX(words) value_of_key(*(words), true)
#define SETTLE(i, kind, word, end, place) ((global real*)workspace)[place] = VALUE_##kind(workspace + first_word + word);

kernel void settle(global ulong* workspace, long first_word) {
  FOR_EACH_TOTAL(SETTLE)
}
