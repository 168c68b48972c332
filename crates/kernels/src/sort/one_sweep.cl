// A sort with look-back as one launch for the counts of all digits, and one for each pass. For long
// arrays of short keys this is faster than one_launch.cl, whose passes take up to a quarter longer.

GROUP_KERNEL void count_all_digits(ARRAY(input), global void* counts) {
  local uint tallies[TALLY_WORDS];
  count_share(start_of(KEY, input), len_of(KEY, input), get_group_id(0), get_num_groups(0), counts,
              tallies);
}

// `states` are zeros: a row for the ticket counter, and then one for each tile.
GROUP_KERNEL void scatter(SORT_INPUTS, global const void* all_counts, global uint* states,
                          SORT_RESULTS, uint byte) {
  OPEN_SORT(byte == 0);
  local PassStorage storage;
  local ACC scratch[GROUP_SIZE], warps[WARPS];
  local uint ticket;
  global const uint* counts = (global const uint*)all_counts + byte * DIGITS;
  const uint tiles = launched_tiles(input), tile = (uint)claim_tile(states, tiles, &ticket);
  const uint count = len_of_tile(tile, len);
  if (count == 0) return;
  // Small numbers agree in their high bytes. Every tile sees that alike, so none waits for another.
  if (counts[digit_of(ends.keys[0], byte)] == len) {
    move_unchanged(ends, tile * TILE_LEN, tile * TILE_LEN, count);
    return;
  }
  scatter_tile(ends, tile, tiles, count, byte, counts, states + DIGITS, 0, 0, &storage, scratch,
               warps);
}
