// Boundaries at any distance, for the general kernels.
//
// Beside a seam, planes serve one repeat of the grid at a time. `first_row` and `first_col` then count from that
// repeat's corner, and a plane's cells outside it are past its edges.
#define IN_OWN_REPEAT(at, length) (FILLS_PLANE ? (at) : wrapped(at, length))

// Along one axis, the cell that stands in for the one `offset` from `at`. `side` is set to -1 or 1 if
// that lies past an edge, and `negates` to whether its sign changes. At a seam, the edges are the grid's and not the window's.
INLINE int stand_in(int at, int offset, int size, bool at_seam, bool is_closed, long first, long length,
                    int low_mode, int high_mode, int* side, bool* negates) {
  if (is_closed && low_mode == WRAP) {
    *side = 0;
    *negates = false;
    return wrapped(at + offset, size);
  }
  if (!at_seam || low_mode == WRAP) {
    *side = (at + offset >= size) - (at + offset < 0);
    *negates = is_negated(at + offset, size, low_mode, high_mode);
    return inside(at + offset, size, low_mode, high_mode);
  }
  const long own = IN_OWN_REPEAT(first + at, length);
  const int span = min(length, 1L << 29);
  long other = own + offset;
  *side = (other >= length) - (other < 0);
  *negates = is_negated(other, length, low_mode, high_mode);
  if (*side < 0) other = folded(low_mode, -other, span);
  if (*side > 0) other = length - 1 - folded(high_mode, other - length + 1, span);
  return clamp(at + (int)(other - own), 0, size - 1);
}

// Whether `count` cells from `at` on are at least `reach` from any edge.
INLINE bool are_inside(int at, int count, int reach, int size, bool has_seams, long first, long length) {
  const long own = has_seams ? IN_OWN_REPEAT(first + at, length) : 0;
  return at >= reach && at + count + reach <= size && (!has_seams || (own >= reach && own + count + reach <= length));
}
