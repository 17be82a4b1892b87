// What the multigrid's kernels share. The host defines ON_CPU, and the sizes of groups and sums.
//
// A level is cut into quads of 2x2 cells, each of which is one cell of the next level. A quad's
// cells are its corner (0, 0), its east (0, 1), its south (1, 0) and its centre (1, 1). Arrays keep
// each of those in a plane of its own, so that neighbouring quads' cells lie side by side. The
// planes take turns by rows.
//
// Kernels take quads relative to a tile, with margins that shrink from one launch to the next.
// Quads at a margin's edge may come out wrong, and are then never used.

#pragma OPENCL FP_CONTRACT OFF
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("unroll")

// The statement that follows runs for each quad (i, j) of `span`: top, left, bottom and right.
#if ON_CPU
// PoCL would choose a width of 4 for the kernel that takes the most time.
#define VECTORISED \
  _Pragma("clang loop vectorize(assume_safety) vectorize_width(16) interleave_count(1)")
#define FOR_QUADS                                \
  const long i = span.x + (long)get_group_id(0); \
  VECTORISED for (long j = span.y; j < span.w; ++j)
typedef long index;
#else
#define FOR_QUADS                                                                       \
  const uint across = (uint)(span.w - span.y + GROUP_COLS - 1) / GROUP_COLS;            \
  const int i = span.x + (uint)get_group_id(0) / across * GROUP_ROWS + get_local_id(1); \
  const int j = span.y + (uint)get_group_id(0) % across * GROUP_COLS + get_local_id(0); \
  if (i < span.z && j < span.w)
typedef int index;
#endif

typedef struct {
  global float* first;
  index pitch;
  int planes;
} Floats;

typedef struct {
  global double* first;
  index pitch;
  int planes;
} Doubles;

// An array comes as its buffer, the place there of the tile's first number, and its pitch.
#define ARRAY(type, name) global type *name##_buffer, long2 name##_place
#define OPEN(Type, name, planes) \
  const Type name = {name##_buffer + name##_place.x, name##_place.y, planes}

#define AT(array, plane, i, j) (array).first[((i) * (array).planes + (plane)) * (array).pitch + (j)]
// The cell that is y down and x across from the corner of quad (i, j), in the planes from `base`.
#define CELL_IN(array, base, y, x) \
  AT(array, (base) + ((y) & 1) * 2 + ((x) & 1), i + ((y) >> 1), j + ((x) >> 1))
#define CELL(array, y, x) CELL_IN(array, 0, y, x)
// The same in an array that is laid out as a plain grid.
#define PLAIN(array, plane, y, x) AT(array, plane, 2 * i + (y), 2 * j + (x))

#define FOR_CELLS UNROLLED for (int y = 0; y < 2; ++y) UNROLLED for (int x = 0; x < 2; ++x)
#define FOR_NEIGHBOURS                     \
  UNROLLED for (int dy = -1; dy < 2; ++dy) \
      UNROLLED for (int dx = -1; dx < 2; ++dx) if (dy != 0 || dx != 0)

INLINE bool is_within(int2 tile, index i, index j) {
  return (i >= 0) & (i < tile.x) & (j >= 0) & (j < tile.y);
}

// The finest level's operator has two words a quad. The first has a byte for each cell, which is 0
// unless the cell is unknown. It gives the links to the four neighbours, known ones included, in
// two bits each: 0, 1, 2 or 4. A plain link is 2. The second word has the weights.
enum { north, south, west, east };

INLINE uint code_of(Floats fine, index i, index j, int y, int x) {
  return as_uint(AT(fine, 0, i + (y >> 1), j + (x >> 1))) >> 8 * ((y & 1) * 2 + (x & 1)) & 255;
}

INLINE float link_of(uint code, int side) {
  return (int)(1u << (code >> 2 * side & 3) >> 1);
}

// The weights by which a quad's east and south take from the coarse cells before and after them are
// a byte each. They are whole shares of this, so that they can add up to exactly 1.
#define WHOLE_WEIGHT 128

INLINE float weight_of(float weights, int is_south, int is_after) {
  return (int)(as_uint(weights) >> (16 * is_south + 8 * is_after) & 255) * (1.0f / WHOLE_WEIGHT);
}

// A coarser level's operator has 9 points. Each link is the upper half of a float32, and a cell has
// four in two words: to the east and south, and the two diagonals of the square that they span.
// Then comes the inverse of each cell's diagonal, or while the level is being built, its leak: the
// sum of its row, which stands for its links to known cells. The last plane has the weights.
enum {
  straight_planes = 0,
  diagonal_planes = 4,
  own_planes = 8,
  weights_plane = 12,
  coarse_planes
};

INLINE float link_to(Floats coarse, index i, index j, int y, int x, int dy, int dx) {
  const bool is_diagonal = dy != 0 && dx != 0;
  const uint pair = as_uint(
      CELL_IN(coarse, is_diagonal ? diagonal_planes : straight_planes, y - (dy < 0), x - (dx < 0)));
  return as_float((is_diagonal ? dy == dx : dy == 0) ? pair & 0xffff0000 : pair << 16);
}

// A coarse cell's share of the residuals of the four cells beside its corner.
INLINE float restricted(Floats weights, int plane, index i, index j, float above, float below,
                        float left, float right) {
  const float own = AT(weights, plane, i, j);
  return (weight_of(AT(weights, plane, i - 1, j), 1, 1) * above + weight_of(own, 1, 0) * below) +
         (weight_of(AT(weights, plane, i, j - 1), 0, 1) * left + weight_of(own, 0, 0) * right);
}

INLINE float interpolated(Floats correction, float weights, index i, index j, int is_south) {
  return weight_of(weights, is_south, 0) * AT(correction, 0, i, j) +
         weight_of(weights, is_south, 1) * AT(correction, 0, i + is_south, j + !is_south);
}
