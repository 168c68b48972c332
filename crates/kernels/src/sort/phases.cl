// A sort's pass as kernels of its own, where there is no look-back. The counts lie digit by digit,
// so that their scan is where each tile's keys of each digit go.
//
// The shape's file defines:
//   COUNT_STORAGE, count_tile(its keys, count, byte, its count of the first digit, tiles)
//   MOVE_STORAGE, move_tile(ends, tile, tiles, count, byte, scanned counts, end of the new keys)

GROUP_KERNEL void count_digits(ARRAY(input), global void* counts, uint byte) {
  COUNT_STORAGE;
  const uint tile = (uint)group_id(), count = len_of_tile(tile, len_of(KEY, input));
  count_tile(start_of(KEY, input) + tile * TILE_LEN, count, byte, (global uint*)counts + tile,
             launched_tiles(input));
}

GROUP_KERNEL void scatter(SORT_INPUTS, global const void* counts, SORT_RESULTS, uint byte) {
  MOVE_STORAGE;
  OPEN_SORT(byte == 0);
  const uint tile = (uint)group_id(), count = len_of_tile(tile, len);
  if (count == 0) return;
  move_tile(ends, tile, launched_tiles(input), count, byte, counts, len);
}
