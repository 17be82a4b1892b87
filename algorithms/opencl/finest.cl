// The finest level: the steps of conjugate gradients, and the ends of the V-cycle.
//
// The smoother is red-black Gauss-Seidel. On the way down it takes easts and souths first, so only
// those are left with a residual. On the way up it takes them last.

INLINE float pull_on(Floats e, uint code, index i, index j, int y, int x) {
  return (link_of(code, north) * CELL(e, y - 1, x) + link_of(code, south) * CELL(e, y + 1, x)) +
         (link_of(code, west) * CELL(e, y, x - 1) + link_of(code, east) * CELL(e, y, x + 1));
}

// Cells that are not unknown have nothing to divide, and get 0.
INLINE float over_diagonal(float sum, uint code) {
  const float diagonal =
      (link_of(code, north) + link_of(code, south)) + (link_of(code, west) + link_of(code, east));
  return sum / (code != 0 ? diagonal : 1);
}

// Takes a step, finds the true residual r, and starts to smooth. `e` gets r in its corners and
// centres. The two sums are of the squares of r and of the values.
kernel void advance(int4 span, ARRAY(float, fine), ARRAY(double, values), ARRAY(float, z),
                    ARRAY(float, p), ARRAY(float, rhs), ARRAY(float, e), ARRAY(float, sums),
                    ARRAY(double, new_values), ARRAY(float, new_p), ARRAY(float, r), int2 tile,
                    float beta, double alpha, double scale, double rhs_factor, int terms) {
  OPEN(Floats, fine, 2);
  OPEN(Doubles, values, 4);
  OPEN(Floats, z, 4);
  OPEN(Floats, p, 4);
  OPEN(Floats, rhs, 4 * terms);
  OPEN(Floats, e, 4);
  OPEN(Floats, sums, 2);
  OPEN(Doubles, new_values, 4);
  OPEN(Floats, new_p, 4);
  OPEN(Floats, r, 4);
// Nothing is stored above or below `span`, so its outermost cells look at other rows.
#define WITHIN(array, y, x) \
  AT(array, ((y) & 1) * 2 + ((x) & 1), (y) < 0 ? above : (y) > 1 ? below : i, j + ((x) >> 1))
#define DIRECTION(y, x) (CELL(z, y, x) + beta * WITHIN(p, y, x))
#define STEPPED(y, x) (WITHIN(values, y, x) + alpha * DIRECTION(y, x))
  FOR_QUADS {
    const index above = i - (i > span.x);
    const index below = i + (i + 1 < span.z);
    uint codes[2][2];
    float directions[2][2];
    double stepped[2][2];
    float residuals[2][2];
    float squares[2] = {0, 0};
    FOR_CELLS {
      const uint code = codes[y][x] = code_of(fine, i, j, y, x);
      directions[y][x] = DIRECTION(y, x);
      const double own = stepped[y][x] = STEPPED(y, x);
      double source = terms > 0 ? CELL(rhs, y, x) : 0;
      source += terms > 1 ? CELL_IN(rhs, 4, y, x) : 0;
      const double pull = (link_of(code, north) * (STEPPED(y - 1, x) - own) +
                           link_of(code, south) * (STEPPED(y + 1, x) - own)) +
                          (link_of(code, west) * (STEPPED(y, x - 1) - own) +
                           link_of(code, east) * (STEPPED(y, x + 1) - own));
      const float residual = residuals[y][x] = (pull + rhs_factor * source) * scale;
      squares[0] += residual * residual;
      squares[1] += code != 0 ? (float)own * (float)own : 0;
    }
    FOR_CELLS {
      CELL(e, y, x) = y == x ? residuals[y][x] : over_diagonal(residuals[y][x], codes[y][x]);
      CELL(new_values, y, x) = stepped[y][x];
      CELL(new_p, y, x) = directions[y][x];
    }
    AT(sums, 0, i, j) = squares[0];
    AT(sums, 1, i, j) = squares[1];
    if (is_within(tile, i, j)) FOR_CELLS CELL(r, y, x) = residuals[y][x];
  }
}

INLINE void smooth_two(Floats fine, Floats r, Floats e, index i, index j, int first_x) {
  float smoothed[2];
  UNROLLED for (int y = 0; y < 2; ++y) {
    const int x = y ^ first_x;
    const uint code = code_of(fine, i, j, y, x);
    smoothed[y] = over_diagonal(CELL(r, y, x) + pull_on(e, code, i, j, y, x), code);
  }
  UNROLLED for (int y = 0; y < 2; ++y) CELL(e, y, y ^ first_x) = smoothed[y];
}

// Corners and centres, or else easts and souths. `r` may be `e`.
kernel void smooth_finest(int4 span, ARRAY(float, fine), ARRAY(float, r), ARRAY(float, e),
                          int takes_corners) {
  OPEN(Floats, fine, 2);
  OPEN(Floats, r, 4);
  OPEN(Floats, e, 4);
  if (takes_corners) {
    FOR_QUADS smooth_two(fine, r, e, i, j, 0);
  } else {
    FOR_QUADS smooth_two(fine, r, e, i, j, 1);
  }
}

kernel void restrict_finest(int4 span, ARRAY(float, fine), ARRAY(float, e), ARRAY(float, next)) {
  OPEN(Floats, fine, 2);
  OPEN(Floats, e, 4);
  OPEN(Floats, next, 1);
#define LEFT_AT(y, x) pull_on(e, code_of(fine, i, j, y, x), i, j, y, x)
  FOR_QUADS AT(next, 0, i, j) =
      restricted(fine, 1, i, j, LEFT_AT(-1, 0), LEFT_AT(1, 0), LEFT_AT(0, -1), LEFT_AT(0, 1));
}

// The easts and souths as they were on the way down, with the next level's correction.
kernel void correct_finest(int4 span, ARRAY(float, fine), ARRAY(float, r), ARRAY(float, correction),
                           ARRAY(float, e)) {
  OPEN(Floats, fine, 2);
  OPEN(Floats, r, 4);
  OPEN(Floats, correction, 1);
  OPEN(Floats, e, 4);
  FOR_QUADS {
    float corrected[2];
    UNROLLED for (int y = 0; y < 2; ++y) {
      corrected[y] = over_diagonal(CELL(r, y, !y), code_of(fine, i, j, y, !y)) +
                     interpolated(correction, AT(fine, 1, i, j), i, j, y);
    }
    UNROLLED for (int y = 0; y < 2; ++y) CELL(e, y, !y) = corrected[y];
  }
}

// Gives the cycle's result z. The two sums are of z r and of z Az.
kernel void deliver_finest(int4 span, ARRAY(float, fine), ARRAY(float, r), ARRAY(float, e),
                           ARRAY(float, z), ARRAY(float, sums)) {
  OPEN(Floats, fine, 2);
  OPEN(Floats, r, 4);
  OPEN(Floats, e, 4);
  OPEN(Floats, z, 4);
  OPEN(Floats, sums, 2);
  FOR_QUADS {
    float cells[2][2];
    float products[2] = {0, 0};
    FOR_CELLS {
      const uint code = code_of(fine, i, j, y, x);
      const float own = cells[y][x] = CELL(e, y, x);
      products[0] += own * CELL(r, y, x);
      products[1] += own * ((link_of(code, north) * (own - CELL(e, y - 1, x)) +
                             link_of(code, south) * (own - CELL(e, y + 1, x))) +
                            (link_of(code, west) * (own - CELL(e, y, x - 1)) +
                             link_of(code, east) * (own - CELL(e, y, x + 1))));
    }
    FOR_CELLS CELL(z, y, x) = cells[y][x];
    AT(sums, 0, i, j) = products[0];
    AT(sums, 1, i, j) = products[1];
  }
}

#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable

// Adds up each of two planes in SUM_WORDS integers, of which word k counts units of 2^(4k - 150).
// Only the sums of BLOCK_ROWS quads down a column are rounded, and tiles never cut those.
kernel void add_up(ARRAY(float, sums), int2 tile, global long* totals) {
  OPEN(Floats, sums, 2);
  const int plane = get_global_id(1) % 2;
  const int lane = get_local_id(0);
  local long words[SUM_WORDS][SUM_LANES];
  for (int k = 0; k < SUM_WORDS; ++k) words[k][lane] = 0;
  for (index top = get_global_id(1) / 2 * BLOCK_ROWS; top < tile.x;
       top += get_global_size(1) / 2 * BLOCK_ROWS) {
    for (index j = get_global_id(0); j < tile.y; j += get_global_size(0)) {
      float sum = 0;
      UNROLLED for (int i = 0; i < BLOCK_ROWS; ++i) {
        sum += top + i < tile.x ? AT(sums, plane, top + i, j) : 0;
      }
      const uint bits = as_uint(sum);
      const uint exponent = bits >> 23 & 255;
      const long digits = exponent == 0 ? 0 : ((bits & 0x7fffff) | 0x800000) << exponent % 4;
      words[exponent / 4][lane] += bits >> 31 ? -digits : digits;
    }
  }
  // A group adds up its own words first, since atomics from every work-item would queue up.
#if SUM_LANES > 1
  barrier(CLK_LOCAL_MEM_FENCE);
#endif
  for (int k = lane; k < SUM_WORDS; k += SUM_LANES) {
    long sum = 0;
    for (int other = 0; other < SUM_LANES; ++other) sum += words[k][(lane + other) % SUM_LANES];
    if (sum != 0) atom_add(totals + plane * SUM_WORDS + k, sum);
  }
}
