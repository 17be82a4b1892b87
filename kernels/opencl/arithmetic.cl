// The operations of the language that OpenCL lacks, or defines differently.

#if REAL_BYTES == 8
#define EXPONENT_BITS 0x7ff0000000000000L
#define MAGNITUDE_BITS LONG_MAX
#define ONE_OVER_EPSILON 0x1p52
#define LARGEST DBL_MAX
#else
#define EXPONENT_BITS 0x7f800000
#define MAGNITUDE_BITS INT_MAX
#define ONE_OVER_EPSILON 0x1p23f
#define LARGEST FLT_MAX
#endif

// OpenCL's own min and max drop NaNs and may confuse the zeros. These two do neither.
#if NATIVE_MIN
#define DEFINE_EXTREME(name, instruction)                                  \
  INLINE float name(float a, float b) {                                    \
    float result;                                                          \
    __asm__(instruction " %0, %1, %2;" : "=f"(result) : "f"(a), "f"(b));   \
    return result;                                                         \
  }
DEFINE_EXTREME(least, "min.NaN.f32")
DEFINE_EXTREME(greatest, "max.NaN.f32")
#else
INLINE realv least(realv a, realv b) {
  return a == b ? AS_REAL(AS_FLAG(a) | AS_FLAG(b)) : (((a < b) | (a != a)) ? a : b);
}
INLINE realv greatest(realv a, realv b) {
  return a == b ? AS_REAL(AS_FLAG(a) & AS_FLAG(b)) : (((a > b) | (a != a)) ? a : b);
}
#endif

// One of two constants. NVIDIA's assembler takes -0 for 0 in a choice between it and 1 or -1, which
// negating a comparison is enough to make. It leaves a choice of bits alone.
#if CHOOSES_BITS
INLINE float chosen(int condition, float a, float b) {
  float result;
  __asm__("{ .reg .pred p; setp.ne.s32 p, %1, 0; selp.b32 %0, %2, %3, p; }"
          : "=f"(result) : "r"(condition), "f"(a), "f"(b));
  return result;
}
#else
#define chosen(condition, a, b) (condition ? a : b)
#endif

// A library's vector functions may pick their method by looking at all of the lanes, and so let
// the schedule show in the bits. They are called a lane at a time instead.
#if WIDTH == 1
#define DEFINE_EACH_1(f) INLINE real each_##f(real a) { return f(a); }
#define DEFINE_EACH_2(f) INLINE real each_##f(real a, real b) { return f(a, b); }
#else
#define DEFINE_EACH_1(f)                                \
  OUT_OF_LINE realv each_##f(realv a) {                 \
    real as[WIDTH];                                     \
    CELLS_AT(private, as) = a;                                       \
    for (int i = 0; i < WIDTH; ++i) as[i] = f(as[i]);   \
    return CELLS_AT(private, as);                                    \
  }
#define DEFINE_EACH_2(f)                                     \
  OUT_OF_LINE realv each_##f(realv a, realv b) {             \
    real as[WIDTH], bs[WIDTH];                               \
    CELLS_AT(private, as) = a;                                            \
    CELLS_AT(private, bs) = b;                                            \
    for (int i = 0; i < WIDTH; ++i) as[i] = f(as[i], bs[i]); \
    return CELLS_AT(private, as);                                         \
  }
#endif

// The correctly rounded quotient by a small odd number, at a third of a GPU's cost of dividing. The
// guess's error is exact, and no such quotient is near enough to a tie for the correction to round
// the wrong way. An infinite guess has a NaN error, which fmin replaces.
INLINE realv over_odd(realv a, realv divisor, realv reciprocal) {
#if WIDTH == 1
  const real guess = a * reciprocal;
  return fma(-fmin(fma(guess, divisor, -a), LARGEST), reciprocal, guess);
#else
  return a / divisor;
#endif
}

// Adding 0 turns -0 into 0, which is all that an integer can hold.
INLINE realv to_integer(realv a, realv low, realv high) {
  const realv whole = rint(a);
  return whole < low ? low : whole > high ? high : whole + (realv)0;
}

INLINE realv to_float32(realv a) {
  return TO_REAL(JOIN(convert_, VECTOR(float))(a));
}

// The last bit of `carrier` is worth a half's last bit, so adding it does the rounding.
INLINE realv to_float16(realv a) {
  const realv binade = AS_REAL(AS_FLAG(fmin(fmax(fabs(a), (realv)0x1p-14f), (realv)0x1p16f)) & (flagv)EXPONENT_BITS);
  const realv carrier = binade * (realv)(ONE_OVER_EPSILON / 1024);
  const realv rounded = fabs(a) + carrier - carrier;
  return copysign(rounded > (realv)65504 ? (realv)INFINITY : rounded, a);
}

// language/evaluate.cpp has the same two.
INLINE longv mixed(longv a, longv b) {
  VECTOR(ulong) bits = AS_ULONG(a) + (AS_ULONG(b) + 1UL) * 0x9e3779b97f4a7c15UL;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9UL;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111ebUL;
  return JOIN(as_, VECTOR(long))(bits ^ bits >> 31);
}
INLINE realv to_unit(longv bits) {
  return TO_REAL(TO_FLAG(AS_ULONG(bits) >> (REAL_BYTES == 8 ? 11 : 40))) * (realv)(0.5f / ONE_OVER_EPSILON);
}

INLINE realv entry_of(global const real* table, realv row, realv col, int rows, int cols) {
  const flagv index = TO_FLAG(fmin(fmax(row, (realv)0), (realv)(rows - 1))) * cols +
                      TO_FLAG(fmin(fmax(col, (realv)0), (realv)(cols - 1)));
  real entries[WIDTH];
  for (int i = 0; i < WIDTH; ++i) entries[i] = table[((const FLAG*)&index)[i]];
  return (row == row) & (col == col) ? CELLS_AT(private, entries) : (realv)NAN;
}

// Turns a real's bits into an integer of the same order, and back.
INLINE flagv ordered(flagv bits) {
  return bits ^ ((bits >> (8 * REAL_BYTES - 1)) & (flagv)MAGNITUDE_BITS);
}

// Medians sort keys. Only the native ones carry a NaN to the result by themselves.
#if NATIVE_MIN
typedef realv keyv;
#define TO_KEY(a) (a)
#define FROM_KEY(key) (key)
#define LOWER least
#define HIGHER greatest
#else
typedef flagv keyv;
#define TO_KEY(a) ordered(AS_FLAG(a))
#define FROM_KEY(key) AS_REAL(ordered(key))
#define LOWER min
#define HIGHER max
#endif

// The value with `rank` others below it, found a bit at a time. It serves windows too large to sort.
OUT_OF_LINE realv ranked(const flagv* keys, int count, flagv rank) {
  flagv found = (flagv)~MAGNITUDE_BITS;
  for (int bit = 8 * REAL_BYTES - 1; bit >= 0; --bit) {
    const flagv trial = found ^ (flagv)((FLAG)1 << bit);
    flagv below = 0;
    for (int i = 0; i < count; ++i) below += keys[i] < trial ? (flagv)1 : (flagv)0;
    found = below <= rank ? trial : found;
  }
  return AS_REAL(ordered(found));
}
