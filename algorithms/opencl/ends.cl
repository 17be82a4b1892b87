// From the user's grids to the finest level, and back. The user's are plain grids, of doubles
// if `is_wide` and otherwise of floats.
//
// The level's values are the grid's less their mean, times a power of two. An axis that wraps and
// has an odd length gains a last cell, which cuts the links across the seam in half.

#define OPEN_AS(Type, name, type) \
  const Type name = {(global type*)name##_buffer + name##_place.x, name##_place.y, 1}

kernel void split(int4 span, ARRAY(float, cells), ARRAY(double, planes), int is_wide) {
  OPEN(Doubles, planes, 4);
  if (is_wide) {
    OPEN_AS(Doubles, cells, double);
    FOR_QUADS FOR_CELLS CELL(planes, y, x) = PLAIN(cells, 0, y, x);
  } else {
    OPEN_AS(Floats, cells, float);
    FOR_QUADS FOR_CELLS CELL(planes, y, x) = PLAIN(cells, 0, y, x);
  }
}

typedef struct {
  long length;
  bool has_seam;
  // For the first side and the last: whether it is a mirror, and the link and value past it.
  bool is_mirror[2];
  int link[2];
  double value[2];
} Axis;

// For a quad that is at most 2 past an edge. An axis that does not wrap has a period of 0.
INLINE long wrapped(long quad, long period) {
  UNROLLED for (int turn = 0; turn < 2; ++turn) {
    quad += quad < 0 ? period : quad >= period ? -period : 0;
  }
  return quad;
}

// A mirror's row of cells counts half, which keeps the operator symmetric.
INLINE int halvings(Axis axis, long at) {
  return (axis.is_mirror[0] & (at == 0)) | (axis.is_mirror[1] & (at == axis.length - 1));
}

// An unknown cell's link to one side. `near` and `far` are the next two cells there.
INLINE int link_towards(Axis axis, long at, int side, double near, double far) {
  const bool is_last = at == (side == 0 ? 0 : axis.length - 1);
  return is_last & axis.has_seam ? (far == far ? 4 : 0)
         : near == near          ? 2
         : is_last               ? axis.link[side]
                                 : 0;
}

INLINE double past_the_edge(Axis axis, long at) {
  return (at == 0 ? axis.link[0] * axis.value[0] : 0) +
         (at == axis.length - 1 ? axis.link[1] * axis.value[1] : 0);
}

INLINE uint bits_of(int link, int side) {
  return (link == 4 ? 3 : link) << 2 * side;
}

INLINE double scaled(double cell, double mean, double unit) {
  return (cell > -INFINITY) & (cell < INFINITY) ? (cell - mean) * unit : 0;
}

// `cells` has the known values, infinity for the unknown and NaN for the rest. The right-hand side
// is the sum of `terms` floats.
kernel void start(int4 span, ARRAY(double, cells), ARRAY(double, f), ARRAY(double, values),
                  ARRAY(float, codes), ARRAY(float, rhs), int2 tile, long2 origin, long2 periods,
                  long2 lengths, int2 seams, int4 mirrors, int4 links, double4 beyond, double mean,
                  double unit, double f_factor, int terms) {
  OPEN(Doubles, cells, 4);
  OPEN(Doubles, f, 4);
  OPEN(Doubles, values, 4);
  OPEN(Floats, codes, 1);
  OPEN(Floats, rhs, 4 * terms);
  const Axis down = {
      lengths.x, seams.x, {mirrors.x, mirrors.y}, {links.x, links.y}, {beyond.x, beyond.y}};
  const Axis along = {
      lengths.y, seams.y, {mirrors.z, mirrors.w}, {links.z, links.w}, {beyond.z, beyond.w}};
  FOR_QUADS {
    uint word = 0;
    FOR_CELLS {
      const long row = 2 * wrapped(origin.x + i, periods.x) + y;
      const long col = 2 * wrapped(origin.y + j, periods.y) + x;
      const int row_halvings = halvings(down, row);
      const int col_halvings = halvings(along, col);
      const double own = CELL(cells, y, x);
      const double above = CELL(cells, y - 1, x);
      const double below = CELL(cells, y + 1, x);
      const double left = CELL(cells, y, x - 1);
      const double right = CELL(cells, y, x + 1);
      const int up = link_towards(down, row, 0, above, CELL(cells, y - 2, x));
      const int under = link_towards(down, row, 1, below, CELL(cells, y + 2, x));
      const int back = link_towards(along, col, 0, left, CELL(cells, y, x - 2));
      const int on = link_towards(along, col, 1, right, CELL(cells, y, x + 2));
      const uint four = bits_of(up >> col_halvings, north) | bits_of(under >> col_halvings, south) |
                        bits_of(back >> row_halvings, west) | bits_of(on >> row_halvings, east);
      uint code = own == INFINITY ? four : 0;
      double value = scaled(own, mean, unit);
      // A sum of two cells is infinite if one is unknown and neither is a wall.
      if (y == 1 && down.has_seam & (row == down.length) & (above / 2 + below / 2 == INFINITY)) {
        code = bits_of(4 >> col_halvings, north) | bits_of(4 >> col_halvings, south);
        value = (scaled(above, mean, unit) + scaled(below, mean, unit)) / 2;
      }
      if (x == 1 && along.has_seam & (col == along.length) & (left / 2 + right / 2 == INFINITY)) {
        code = bits_of(4 >> row_halvings, west) | bits_of(4 >> row_halvings, east);
        value = (scaled(left, mean, unit) + scaled(right, mean, unit)) / 2;
      }
      word |= code << 8 * (2 * y + x);
      CELL(values, y, x) = value;
      if (terms > 0) {
        const double height = row_halvings ? 0.5 : 1;
        const double width = col_halvings ? 0.5 : 1;
        const double source = f_factor == 0 ? 0 : CELL(f, y, x) * f_factor * height * width;
        const double all =
            source + past_the_edge(down, row) * width + past_the_edge(along, col) * height;
        const double kept = own == INFINITY ? all : 0;
        CELL(rhs, y, x) = (float)kept;
        if (terms > 1) CELL_IN(rhs, 4, y, x) = (float)(kept - (float)kept);
      }
    }
    if (is_within(tile, i, j)) AT(codes, 0, i, j) = as_float(word);
  }
}

// Only the cells of `box` are there in `cells` and `result`.
kernel void finish(int4 span, ARRAY(float, cells), ARRAY(double, values), ARRAY(float, result),
                   int4 box, double mean, double per_unit, double least, double greatest, int is_wide,
                   global ulong* has_overflowed) {
  OPEN(Doubles, values, 4);
#define FINISH_AS(Type, type)                                                               \
  OPEN_AS(Type, cells, type);                                                               \
  OPEN_AS(Type, result, type);                                                              \
  FOR_QUADS FOR_CELLS {                                                                     \
    if (2 * i + y < box.x || 2 * i + y >= box.z || 2 * j + x < box.y || 2 * j + x >= box.w) \
      continue;                                                                             \
    const type cell = PLAIN(cells, 0, y, x);                                                \
    const double exact = CELL(values, y, x) * per_unit + mean;                              \
    const type solved = exact < least ? least : exact > greatest ? greatest : exact;        \
    PLAIN(result, 0, y, x) = cell == INFINITY ? solved : cell;                              \
    if (cell == INFINITY && isinf(solved)) *has_overflowed = 1;                             \
  }
  if (is_wide) {
    FINISH_AS(Doubles, double)
  } else {
    FINISH_AS(Floats, float)
  }
}
