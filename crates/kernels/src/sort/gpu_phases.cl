// The hooks of phases.cl for GPUs.

#define COUNT_STORAGE local uint tallies[DIGITS]
#define count_tile(keys, count, byte, counts, tiles) \
  count_in_tallies(keys, count, byte, counts, tiles, tallies)

INLINE_ON_PTX void count_in_tallies(global const KEY* keys, uint count, uint byte,
                                    global uint* counts, uint tiles, local uint* tallies) {
  for (uint digit = item_id(); digit < DIGITS; digit += GROUP_SIZE) tallies[digit] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  KEY row[ROW_LEN];
  UNROLL_ON_PTX for (uint k = 0; k < ROW_LEN; k++) {
    row[k] = k * GROUP_SIZE + item_id() < count ? keys[k * GROUP_SIZE + item_id()] : 0;
  }
  UNROLL_ON_PTX for (uint k = 0; k < ROW_LEN; k++) {
    if (k * GROUP_SIZE + item_id() < count) atomic_inc(tallies + digit_of(row[k], byte));
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint digit = item_id(); digit < DIGITS; digit += GROUP_SIZE) {
    counts[digit * tiles] = tallies[digit];
  }
}

#define MOVE_STORAGE         \
  local PassStorage storage; \
  local ACC scratch[GROUP_SIZE], warps[WARPS]
#define move_tile(ends, tile, tiles, count, byte, counts, end) \
  scatter_tile(ends, tile, tiles, count, byte, counts, 0, 0, 0, &storage, scratch, warps)
