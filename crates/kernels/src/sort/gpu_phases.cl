// A sort's pass as kernels of its own, for GPUs without look-back.

// The counts lie digit by digit, so that their scan is where each tile's keys of each digit go.
GROUP_KERNEL void count_digits(ARRAY(input), global void* all_counts, uint byte) {
  global uint* counts = all_counts;
  local uint tallies[DIGITS];
  const uint tile = (uint)group_id(), count = len_of_tile(tile, len_of(KEY, input));
  global const KEY* keys = start_of(KEY, input) + tile * TILE_LEN;
  for (uint digit = item_id(); digit < DIGITS; digit += GROUP_SIZE) tallies[digit] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint k = item_id(); k < count; k += GROUP_SIZE)
    atomic_inc(tallies + digit_of(keys[k], byte));
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint digit = item_id(); digit < DIGITS; digit += GROUP_SIZE) {
    counts[digit * launched_tiles(input) + tile] = tallies[digit];
  }
}

GROUP_KERNEL void scatter(SORT_INPUTS, global const void* counts, SORT_RESULTS, uint byte) {
  OPEN_SORT(byte == 0);
  local PassStorage storage;
  local ACC scratch[GROUP_SIZE], warps[WARPS];
  const uint tile = (uint)group_id(), count = len_of_tile(tile, len);
  if (count == 0) return;
  scatter_tile(ends, tile, launched_tiles(input), count, byte, counts, 0, 0, 0, &storage, scratch,
               warps);
}
