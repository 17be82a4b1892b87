// SHUFFLE(bits_from_left, value) and the same from the right, between the lanes of a warp.

#if SHUFFLES
// NVIDIA's OpenCL has no sub-groups, but it does take inline PTX.
#define DEFINE_SHUFFLE(name, instruction)                                  \
  INLINE uint name(uint bits) {                                            \
    uint result;                                                           \
    __asm__ volatile(instruction : "=r"(result) : "r"(bits));                  \
    return result;                                                         \
  }
DEFINE_SHUFFLE(bits_from_left, "shfl.sync.up.b32 %0, %1, 1, 0, 0xffffffff;")
DEFINE_SHUFFLE(bits_from_right, "shfl.sync.down.b32 %0, %1, 1, 31, 0xffffffff;")
#if REAL_BYTES == 8
#define SHUFFLE(move, value) as_double((uint2)(move(as_uint2(value).x), move(as_uint2(value).y)))
#else
#define SHUFFLE(move, value) as_float(move(as_uint(value)))
#endif
#endif
