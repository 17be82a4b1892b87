// The V-cycle on the levels between the finest and the coarsest.
//
// The smoother is Gauss-Seidel in four colours. On the way down it starts from 0 and takes corners,
// easts, souths and centres, so the centres are left with no residual. The way up is the reverse.

// The sum over a cell's neighbours in the planes from `first` to `last`.
INLINE float pull_from(Floats a, Floats e, index i, index j, int y, int x, int first, int last) {
  float sum = 0;
  FOR_NEIGHBOURS {
    const int plane = ((y + dy) & 1) * 2 + ((x + dx) & 1);
    if (plane >= first && plane <= last)
      sum += link_to(a, i, j, y, x, dy, dx) * CELL(e, y + dy, x + dx);
  }
  return sum;
}

INLINE float smoothed(Floats a, Floats rhs, Floats e, index i, index j, int y, int x, int last) {
  return (PLAIN(rhs, 0, y, x) + pull_from(a, e, i, j, y, x, 0, last)) *
         CELL_IN(a, own_planes, y, x);
}

enum { first_corners_and_easts, first_souths, centres, souths, easts };

kernel void smooth(int4 span, ARRAY(float, a), ARRAY(float, rhs), ARRAY(float, e), int cells) {
  OPEN(Floats, a, coarse_planes);
  OPEN(Floats, rhs, 1);
  OPEN(Floats, e, 4);
  if (cells == first_corners_and_easts) {
    FOR_QUADS {
      const float own = PLAIN(rhs, 0, 0, 0) * CELL_IN(a, own_planes, 0, 0);
      const float next = PLAIN(rhs, 0, 0, 2) * CELL_IN(a, own_planes, 0, 2);
      const float pull = link_to(a, i, j, 0, 1, 0, -1) * own + link_to(a, i, j, 0, 1, 0, 1) * next;
      CELL(e, 0, 1) = (PLAIN(rhs, 0, 0, 1) + pull) * CELL_IN(a, own_planes, 0, 1);
      CELL(e, 0, 0) = own;
    }
  } else if (cells == first_souths) {
    FOR_QUADS CELL(e, 1, 0) = smoothed(a, rhs, e, i, j, 1, 0, 1);
  } else if (cells == centres) {
    FOR_QUADS CELL(e, 1, 1) = smoothed(a, rhs, e, i, j, 1, 1, 3);
  } else if (cells == souths) {
    FOR_QUADS CELL(e, 1, 0) = smoothed(a, rhs, e, i, j, 1, 0, 3);
  } else {
    FOR_QUADS CELL(e, 0, 1) = smoothed(a, rhs, e, i, j, 0, 1, 3);
  }
}

// A cell's residual comes from the neighbours that changed after it. The way up needs no centres.
kernel void restrict_coarse(int4 span, ARRAY(float, a), ARRAY(float, e), ARRAY(float, next),
                            ARRAY(float, kept)) {
  OPEN(Floats, a, coarse_planes);
  OPEN(Floats, e, 4);
  OPEN(Floats, next, 1);
  OPEN(Floats, kept, 3);
  FOR_QUADS {
    AT(next, 0, i, j) =
        pull_from(a, e, i, j, 0, 0, 1, 3) +
        restricted(a, weights_plane, i, j, pull_from(a, e, i, j, -1, 0, 3, 3),
                   pull_from(a, e, i, j, 1, 0, 3, 3), pull_from(a, e, i, j, 0, -1, 2, 3),
                   pull_from(a, e, i, j, 0, 1, 2, 3));
    UNROLLED for (int plane = 0; plane < 3; ++plane) AT(kept, plane, i, j) = AT(e, plane, i, j);
  }
}

kernel void correct(int4 span, ARRAY(float, a), ARRAY(float, kept), ARRAY(float, correction),
                    ARRAY(float, e)) {
  OPEN(Floats, a, coarse_planes);
  OPEN(Floats, kept, 3);
  OPEN(Floats, correction, 1);
  OPEN(Floats, e, 4);
  FOR_QUADS {
    const float weights = AT(a, weights_plane, i, j);
    const float cells[3] = {AT(kept, 0, i, j) + AT(correction, 0, i, j),
                            AT(kept, 1, i, j) + interpolated(correction, weights, i, j, 0),
                            AT(kept, 2, i, j) + interpolated(correction, weights, i, j, 1)};
    UNROLLED for (int plane = 0; plane < 3; ++plane) AT(e, plane, i, j) = cells[plane];
  }
}

// Smooths the corners, and gives the level's result as a plain grid.
kernel void deliver(int4 span, ARRAY(float, a), ARRAY(float, rhs), ARRAY(float, e),
                    ARRAY(float, result)) {
  OPEN(Floats, a, coarse_planes);
  OPEN(Floats, rhs, 1);
  OPEN(Floats, e, 4);
  OPEN(Floats, result, 1);
  FOR_QUADS {
    const float cells[2][2] = {{smoothed(a, rhs, e, i, j, 0, 0, 3), CELL(e, 0, 1)},
                               {CELL(e, 1, 0), CELL(e, 1, 1)}};
    FOR_CELLS PLAIN(result, 0, y, x) = cells[y][x];
  }
}
