// What a volume's kernels for GPUs do alike with the few cells of a line that one lane holds.
// The generator defines INLINE_PTX, which says whether the device takes that.

// Arrays stay in registers only if their loops are unrolled.
#define UNROLLED _Pragma("unroll")
#define NOT_UNROLLED _Pragma("nounroll")

// LOAD_<n>(registers, address) and STORE_<n>(address, registers) move that many aligned cells at once.
#define LOAD_1(to, from) (to)[0] = *(from)
#define STORE_1(to, from) *(to) = (from)[0]
#define LOAD_2(to, from) spread2(to, *(global const real2*)(from))
#define STORE_2(to, from) *(global real2*)(to) = (real2)((from)[0], (from)[1])
#define LOAD_4(to, from) spread4(to, *(global const real4*)(from))
#define STORE_4(to, from) *(global real4*)(to) = GATHERED_4(from)
#define GATHERED_4(from) (real4)((from)[0], (from)[1], (from)[2], (from)[3])

INLINE void spread2(real* to, real2 cells) {
  to[0] = cells.s0, to[1] = cells.s1;
}
INLINE void spread4(real* to, real4 cells) {
  spread2(to, cells.lo), spread2(to + 2, cells.hi);
}

// cell_in(plane, offset) is their sum.
#if INLINE_PTX
#define PREFETCH(address) __asm__ volatile("prefetch.global.L2 [%0];" ::"l"(address))
// NVIDIA's compiler would merge this sum with the plane's, and take five instructions for each address.
INLINE global real* cell_in(global const real* plane, int offset) {
  global real* cell;
  __asm__("mad.wide.s32 %0, %1, %2, %3;" : "=l"(cell) : "r"(offset), "n"(REAL_BYTES), "l"(plane));
  return cell;
}
#else
#define cell_in(plane, offset) ((plane) + (offset))
#define PREFETCH(address) (void)0
#endif
