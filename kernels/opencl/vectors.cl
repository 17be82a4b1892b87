// The types that kernels compute in. The generator first defines:
//   REAL_BYTES    4 or 8
//   WIDTH         how many cells side by side a `realv` holds
//   FAST_MATH     whether multiplies and adds may be contracted
//   NATIVE_MIN    whether the device has PTX's min and max that keep NaNs
//   CHOOSES_BITS  whether `chosen` needs PTX

#if FAST_MATH
#pragma OPENCL FP_CONTRACT ON
#else
#pragma OPENCL FP_CONTRACT OFF
#endif

#define INLINE static inline __attribute__((always_inline))
#define OUT_OF_LINE static __attribute__((noinline))
#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)

#if REAL_BYTES == 8
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define REAL double
#define FLAG long
#else
#define REAL float
#define FLAG int
#endif

#if WIDTH == 1
#define VECTOR(type) type
#define ANY(flags) (flags)
#define LANES 0
#else
#define VECTOR(type) JOIN(type, WIDTH)
#define ANY(flags) any_lane(flags)
#if WIDTH == 8
#define LANES (int8)(0, 1, 2, 3, 4, 5, 6, 7)
#else
#define LANES (int16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)
#endif
#endif

typedef REAL real;
typedef JOIN(REAL, 2) real2;
typedef JOIN(REAL, 4) real4;
typedef VECTOR(REAL) realv;
typedef VECTOR(FLAG) flagv;
typedef VECTOR(long) longv;

#if WIDTH > 1
// PoCL's any() branches on every other lane, which takes longer than an exact sum's arithmetic.
INLINE bool any_lane(flagv flags) {
#if WIDTH == 8
  const JOIN(FLAG, 8) eight = flags;
#else
  const JOIN(FLAG, 8) eight = flags.lo | flags.hi;
#endif
  const JOIN(FLAG, 4) four = eight.lo | eight.hi;
  const JOIN(FLAG, 2) two = four.lo | four.hi;
  return (two.x | two.y) < 0;
}
#endif

// The WIDTH cells at any address in that space. PoCL's vload would move them two at a time.
typedef struct __attribute__((packed, aligned(REAL_BYTES))) {
  realv cells;
} unaligned;
#define CELLS_AT(space, address) (((space unaligned*)(address))->cells)

#define TO_REAL JOIN(convert_, VECTOR(REAL))
#define TO_FLAG JOIN(convert_, VECTOR(FLAG))
#define TO_LONG JOIN(convert_, VECTOR(long))
#define AS_REAL JOIN(as_, VECTOR(REAL))
#define AS_FLAG JOIN(as_, VECTOR(FLAG))
#define AS_ULONG JOIN(as_, VECTOR(ulong))
#define WRAPPING(a, op, b) JOIN(as_, VECTOR(long))(AS_ULONG(a) op AS_ULONG(b))
