// A radix pass over all long segments at once, each cut into tiles of its own; see phases.cl.
//
// Before each segment's counts stands the number of keys between it and the long segment before it.
// One scan of all counts then gives every place.

typedef struct {
  uint start, len, first_tile, gap;
} Long;

// Names this group's segment and its tile there. The counts of that segment begin at `base`.
#define OPEN_LONG                                                                               \
  const uint index = long_of_group(start_of(Long, table), len_of(Long, table));                 \
  const Long segment = start_of(Long, table)[index];                                            \
  const uint tile = (uint)group_id() - segment.first_tile;                                      \
  const uint tiles = last_tile((ulong)segment.len) + 1, count = len_of_tile(tile, segment.len); \
  const ulong base = (ulong)segment.first_tile * DIGITS + index + 1

uint long_of_group(global const Long* table, uint count) {
  uint low = 0;
  while (count > 1) {
    const uint lower = count / 2;
    if (table[low + lower].first_tile <= group_id()) low += lower;
    count -= lower;
  }
  return low;
}

GROUP_KERNEL void count_long_segments(ARRAY(input), ARRAY(table), global void* all_counts,
                                      ulong byte) {
  COUNT_STORAGE;
  OPEN_LONG;
  global uint* counts = (global uint*)all_counts + base;
  if (tile == 0 && item_id() == 0) counts[-1] = segment.gap;
  count_tile(start_of(KEY, input) + segment.start + tile * TILE_LEN, count, byte, counts + tile,
             tiles);
}

GROUP_KERNEL void move_long_segments(SORT_INPUTS, ARRAY(table), ARRAY(counts), SORT_RESULTS,
                                     ulong byte) {
  MOVE_STORAGE;
  OPEN_LONG;
  const Ends ends = {start_of(KEY, input) + segment.start,
                     start_of(Payload, old_payloads) + segment.start, all_new_keys,
                     all_new_payloads, byte == 0};
  move_tile(ends, tile, tiles, count, byte, start_of(uint, counts) + base,
            segment.start + segment.len);
}
