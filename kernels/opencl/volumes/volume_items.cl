// How the work-items of a kernel that takes one step, or tallies, divide a volume. Each takes ITEM_ROWS
// planes. With vectors it takes `item_cols` whole lines in each, and otherwise one cell.

#define ITEM_PARAMETERS , int groups_across, int item_cols
#define FIND_PLANES(box)                                                   \
  const int top = (box).s0 + get_group_id(0) / groups_across * ITEM_ROWS; \
  const int bottom = min(top + ITEM_ROWS, (box).s2);

// Declares the item's lines, from `top` and `left` up to `bottom` and `right`, and its cells along them.
#if WIDTH == 1
#define FIND_ITEM(box)                                                                           \
  FIND_PLANES(box)                                                                               \
  const uint in_plane = get_group_id(0) % groups_across * get_local_size(0) + get_local_id(0);   \
  const int left = (box).s1 + in_plane / (uint)depth, right = min(left + 1, (box).s3);           \
  const int first = in_plane % (uint)depth, end = first + 1;
#else
#define FIND_ITEM(box)                                                     \
  FIND_PLANES(box)                                                         \
  const int left = (box).s1 + get_group_id(0) % groups_across * item_cols; \
  const int right = min(left + item_cols, (box).s3), first = 0, end = depth;
#endif
