// Finds where two windows differ, a tile at a time. A tile is cut into 8 x 8 blocks, and a work-group
// takes one. Bits 0 to 7 of the tile's word mark the rows of blocks that differ, and 8 to 15 the
// columns. Columns count 32-bit words.

// `core` is (top, left, bottom, right), and `tile` is (rows, columns, a block's rows, a block's columns).
kernel void find_changes(global const uint* before, global const uint* after, long pitch, int4 core,
                         int4 tile, int tiles_across, global uint* words) {
  const int index = get_group_id(0) / 64, block_row = get_group_id(0) / 8 % 8, block_col = get_group_id(0) % 8;
  const int tile_top = core.x + index / tiles_across * tile.x;
  const int tile_left = core.y + index % tiles_across * tile.y;
  const int top = tile_top + block_row * tile.z, left = tile_left + block_col * tile.w;
  const int bottom = min(min(top + tile.z, tile_top + tile.x), core.z);
  const int right = min(min(left + tile.w, tile_left + tile.y), core.w);
  const uint marks = 1 << block_row | 256 << block_col;
  // The first difference settles it, so a busy grid is barely read.
  for (int y = top; y < bottom && (words[2 * index] & marks) != marks; ++y) {
    uint differences = 0;
    for (int x = left + get_local_id(0); x < right; x += LANES)
      differences |= before[y * pitch + x] ^ after[y * pitch + x];
    if (differences != 0) {
      atomic_or(words + 2 * index, marks);
      return;
    }
  }
}
