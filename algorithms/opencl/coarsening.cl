// Builds each level's interpolation P from its operator A, and the next level's operator as P'AP.
//
// A corner takes its coarse cell's value, and an east or a south takes from the two corners beside
// it as far as it is linked to them. A centre is whatever solves its own equation. So nothing is
// interpolated across a wall, and seas that are apart stay apart on every level.
//
// Between levels, an operator is a plain grid with these planes. None has a negative number.
enum { east_link, south_link, falling_link, rising_link, leak_plane, plain_planes };

INLINE float pair_of(float first, float second) {
  return as_float(((as_uint(first) + 0x8000) & 0xffff0000) | (as_uint(second) + 0x8000) >> 16);
}

kernel void pack_finest(int4 span, ARRAY(float, codes), ARRAY(float, a)) {
  OPEN(Floats, codes, 1);
  OPEN(Floats, a, weights_plane);
  FOR_QUADS {
    FOR_CELLS {
      const uint code = code_of(codes, i, j, y, x);
      float links[4];
      float leak = 0;
      UNROLLED for (int side = 0; side < 4; ++side) {
        const int dy = (side == south) - (side == north);
        const int dx = (side == east) - (side == west);
        const bool is_unknown = code_of(codes, i, j, y + dy, x + dx) != 0;
        links[side] = is_unknown ? link_of(code, side) : 0;
        leak += is_unknown ? 0 : link_of(code, side);
      }
      CELL_IN(a, straight_planes, y, x) = pair_of(links[east], links[south]);
      CELL_IN(a, diagonal_planes, y, x) = 0;
      CELL_IN(a, own_planes, y, x) = leak;
    }
  }
}

kernel void pack(int4 span, ARRAY(float, plain), ARRAY(float, a)) {
  OPEN(Floats, plain, plain_planes);
  OPEN(Floats, a, weights_plane);
  FOR_QUADS {
    FOR_CELLS {
      CELL_IN(a, straight_planes, y, x) =
          pair_of(PLAIN(plain, east_link, y, x), PLAIN(plain, south_link, y, x));
      CELL_IN(a, diagonal_planes, y, x) =
          pair_of(PLAIN(plain, falling_link, y, x), PLAIN(plain, rising_link, y, x));
      CELL_IN(a, own_planes, y, x) = PLAIN(plain, leak_plane, y, x);
    }
  }
}

INLINE float lesser(float a, float b) {
  return a < b ? a : b;
}

INLINE float not_negative(float value) {
  return value > 0 ? value : 0;
}

INLINE float diagonal_of(Floats a, index i, index j, int y, int x) {
  float sum = CELL_IN(a, own_planes, y, x);
  FOR_NEIGHBOURS sum += link_to(a, i, j, y, x, dy, dx);
  return sum;
}

// How strongly an east or a south is tied to the corner before or after it. A diagonal neighbour
// counts only as far as it is itself linked to that corner, since a wall may run between them.
INLINE float tie_of(Floats a, index i, index j, int is_south, int step) {
  const int y = is_south, x = !is_south;
  float tie = link_to(a, i, j, y, x, step * y, step * x);
  UNROLLED for (int side = -1; side < 2; side += 2) {
    const float onward = link_to(a, i, j, y + step * y, x + step * x, side * x, side * y);
    tie += lesser(link_to(a, i, j, y, x, step * y + side * x, step * x + side * y), 4 * onward);
  }
  return tie;
}

INLINE uint bytes_of(float before, float after, float leak) {
  const float sum = before + after + leak;
  const float scale = sum > 0 ? WHOLE_WEIGHT / sum : 0;
  const int first = (int)(before * scale + 0.5f);
  const int both = (int)((before + after) * scale + 0.5f);
  return first | (both - first) << 8;
}

enum { east_is_adrift = 1, south_is_adrift = 2, corner_is_free = 4 };

// The weights that ties give, and which cells they fail. A cell is adrift if it is tied neither to
// a corner nor to a known cell, as in a channel that runs between two corners.
kernel void tie(int4 span, ARRAY(float, a), ARRAY(float, ties)) {
  OPEN(Floats, a, weights_plane);
  OPEN(Floats, ties, 2);
  FOR_QUADS {
    uint weights = 0;
    uint states = diagonal_of(a, i, j, 0, 0) > 0 ? 0 : corner_is_free;
    UNROLLED for (int y = 0; y < 2; ++y) {
      const int x = !y;
      const float before = tie_of(a, i, j, y, -1);
      const float after = tie_of(a, i, j, y, 1);
      const float both = before + after;
      const float leak = CELL_IN(a, own_planes, y, x);
      // Along a known edge the corners leak too, and their values already allow for that.
      const float shared = lesser(leak, CELL_IN(a, own_planes, 0, 0)) * before +
                           lesser(leak, CELL_IN(a, own_planes, 2 * y, 2 * x)) * after;
      weights |= bytes_of(before, after, not_negative(leak - shared / (both > 0 ? both : 1)))
                 << 16 * y;
      const float diagonal = diagonal_of(a, i, j, y, x);
      states |= (both <= 0.15f * diagonal) & (leak < 0.1f * diagonal) ? 1 << y : 0;
    }
    AT(ties, 0, i, j) = as_float(weights);
    AT(ties, 1, i, j) = as_float(states);
  }
}

INLINE uint weights_adrift(uint tied, bool takes_before, bool takes_after, bool has_after) {
  // Weights of 0 would hold the cell at 0 as a known one is. Untied corners are the lesser evil.
  const uint forced = has_after ? WHOLE_WEIGHT / 2 * 0x101 : WHOLE_WEIGHT;
  return takes_before ? WHOLE_WEIGHT : takes_after ? WHOLE_WEIGHT << 8 : tied != 0 ? tied : forced;
}

// Where a corner is land, its coarse cell goes to a cell beside it that is adrift: to the first of
// those on its right, below it, on its left and above it. There are no quads from `end` on.
kernel void adopt(int4 span, ARRAY(float, ties), ARRAY(float, weights), int2 end) {
  OPEN(Floats, ties, 2);
  OPEN(Floats, weights, 1);
  FOR_QUADS {
    const uint tied = as_uint(AT(ties, 0, i, j));
    const uint own = as_uint(AT(ties, 1, i, j));
    const uint right = as_uint(AT(ties, 1, i, j + 1));
    const uint below = as_uint(AT(ties, 1, i + 1, j));
    const uint below_left = as_uint(AT(ties, 1, i + 1, j - 1));
    const bool has_right = j + 1 < end.y;
    const bool has_below = i + 1 < end.x;
    const bool is_rivalled = (below_left & (corner_is_free | east_is_adrift)) == east_is_adrift;
    const uint for_east = weights_adrift(tied & 0xffff, own & corner_is_free,
                                         has_right & (right == corner_is_free), has_right);
    const uint for_south =
        weights_adrift(tied >> 16, (own & (corner_is_free | east_is_adrift)) == corner_is_free,
                       has_below & (below == corner_is_free) & !is_rivalled, has_below);
    AT(weights, 0, i, j) = as_float((own & east_is_adrift ? for_east : tied & 0xffff) |
                                    (own & south_is_adrift ? for_south : tied >> 16) << 16);
  }
}

// A quad's part of P'AP, from its own 16 links and 4 leaks: the links between each two of the four
// coarse cells round its centre, and their leaks. The leaks follow from what each row of P lacks of
// 1, so they are exactly 0 in open sea. Any rounding there would grow fourfold on each level.
enum { part_leaks = 6, part_planes = 10 };

kernel void multiply(int4 span, ARRAY(float, a), ARRAY(float, weights), ARRAY(float, parts)) {
  OPEN(Floats, a, weights_plane);
  OPEN(Floats, weights, 1);
  OPEN(Floats, parts, part_planes);
  FOR_QUADS {
    // For each of 3x3 cells, its row of P and then what that lacks.
    float p[3][3][5];
    UNROLLED for (int y = 0; y < 3; ++y) UNROLLED for (int x = 0; x < 3; ++x) {
      UNROLLED for (int k = 0; k < 5; ++k) p[y][x][k] = 0;
      const int corner = y / 2 * 2 + x / 2;
      if (y != 1 && x != 1) p[y][x][corner] = 1;
      if ((y == 1) == (x == 1)) continue;
      const float word = AT(weights, 0, i + y / 2, j + x / 2);
      const float before = p[y][x][corner] = weight_of(word, y == 1, 0);
      const float after = p[y][x][corner + (y == 1 ? 2 : 1)] = weight_of(word, y == 1, 1);
      p[y][x][4] = 1 - before - after;
    }
    const float diagonal = diagonal_of(a, i, j, 1, 1);
    const float inverse = diagonal > 0 ? 1 / diagonal : 0;
    UNROLLED for (int k = 0; k < 5; ++k) {
      float sum = k == 4 ? CELL_IN(a, own_planes, 1, 1) : 0;
      FOR_NEIGHBOURS sum += link_to(a, i, j, 1, 1, dy, dx) * p[1 + dy][1 + dx][k];
      p[1][1][k] = sum * inverse;
    }

    float sums[4][5];
    UNROLLED for (int k = 0; k < 4; ++k) UNROLLED for (int l = 0; l < 5; ++l) sums[k][l] = 0;
    FOR_CELLS {
      const float leak = CELL_IN(a, own_planes, y, x);
      UNROLLED for (int k = 0; k < 4; ++k) UNROLLED for (int l = 0; l < 5; ++l) {
        if (l > k) sums[k][l] += leak * p[y][x][k] * (l == 4 ? p[y][x][4] - 1 : p[y][x][l]);
      }
      UNROLLED for (int kind = 0; kind < 4; ++kind) {
        const int from_x = x + (kind == rising_link);
        const int dy = kind != east_link;
        const int dx = kind == rising_link ? -1 : kind != south_link;
        const float link = link_to(a, i, j, y, from_x, dy, dx);
        UNROLLED for (int k = 0; k < 4; ++k) UNROLLED for (int l = 0; l < 5; ++l) {
          if (l <= k) continue;
          sums[k][l] += link * (p[y][from_x][k] - p[y + dy][from_x + dx][k]) *
                        (p[y][from_x][l] - p[y + dy][from_x + dx][l]);
        }
      }
    }
    AT(parts, 0, i, j) = -sums[0][1];
    AT(parts, 1, i, j) = -sums[2][3];
    AT(parts, 2, i, j) = -sums[0][2];
    AT(parts, 3, i, j) = -sums[1][3];
    AT(parts, 4, i, j) = -sums[0][3];
    AT(parts, 5, i, j) = -sums[1][2];
    UNROLLED for (int k = 0; k < 4; ++k) AT(parts, part_leaks + k, i, j) = -sums[k][4];
  }
}

// The next level's operator. Dropping a negative link or leak only stiffens it.
kernel void assemble(int4 span, ARRAY(float, parts), ARRAY(float, next)) {
  OPEN(Floats, parts, part_planes);
  OPEN(Floats, next, plain_planes);
  FOR_QUADS {
    AT(next, east_link, i, j) = not_negative(AT(parts, 0, i, j) + AT(parts, 1, i - 1, j));
    AT(next, south_link, i, j) = not_negative(AT(parts, 2, i, j) + AT(parts, 3, i, j - 1));
    AT(next, falling_link, i, j) = not_negative(AT(parts, 4, i, j));
    AT(next, rising_link, i, j) = not_negative(AT(parts, 5, i, j));
    float leak = 0;
    FOR_CELLS leak += AT(parts, part_leaks + 2 * y + x, i - y, j - x);
    AT(next, leak_plane, i, j) = not_negative(leak);
  }
}

// This level's operator, in the form that the cycle reads. On the finest level, `a` is the codes.
kernel void keep(int4 span, ARRAY(float, a), ARRAY(float, weights), ARRAY(float, kept),
                 int is_finest) {
  OPEN(Floats, a, is_finest ? 1 : weights_plane);
  OPEN(Floats, weights, 1);
  OPEN(Floats, kept, is_finest ? 2 : coarse_planes);
  if (is_finest) {
    FOR_QUADS {
      AT(kept, 0, i, j) = AT(a, 0, i, j);
      AT(kept, 1, i, j) = AT(weights, 0, i, j);
    }
  } else {
    FOR_QUADS {
      FOR_CELLS {
        const float diagonal = diagonal_of(a, i, j, y, x);
        CELL_IN(kept, straight_planes, y, x) = CELL_IN(a, straight_planes, y, x);
        CELL_IN(kept, diagonal_planes, y, x) = CELL_IN(a, diagonal_planes, y, x);
        CELL_IN(kept, own_planes, y, x) = diagonal > 0 ? 1 / diagonal : 0;
      }
      AT(kept, weights_plane, i, j) = AT(weights, 0, i, j);
    }
  }
}

// Gives an axis that wraps an even length, by a cell after the `last` that cuts the seam's links in
// half. If the axis `folds`, it has just one cell, and stops wrapping instead. `span` counts cells.
kernel void mend_seam(int4 span, ARRAY(float, plain), ARRAY(float, mended), int is_down, int last,
                      int folds) {
  OPEN(Floats, plain, plain_planes);
  OPEN(Floats, mended, plain_planes);
  FOR_QUADS {
    const int beyond = (is_down ? i : j) - last;
    const int over_plane = is_down ? south_link : east_link;
    const int beside_plane = is_down ? east_link : south_link;
    const index from_i = i - (beyond > 0 && is_down);
    const index from_j = j - (beyond > 0 && !is_down);
    const float over = AT(plain, over_plane, from_i, from_j);
    const float falling = AT(plain, falling_link, from_i, from_j);
    const float rising = AT(plain, rising_link, from_i, from_j);
    const float all = over + falling + AT(plain, rising_link, i - !is_down, j - is_down);
    const float factor = beyond < 0 ? 1 : 2 * beyond;
    AT(mended, over_plane, i, j) = folds ? 0 : beyond == 0 ? 2 * all : factor * over;
    AT(mended, beside_plane, i, j) = AT(plain, beside_plane, i, j) + (folds ? falling + rising : 0);
    AT(mended, falling_link, i, j) = factor * falling;
    AT(mended, rising_link, i, j) = factor * rising;
    AT(mended, leak_plane, i, j) = AT(plain, leak_plane, i, j);
  }
}
