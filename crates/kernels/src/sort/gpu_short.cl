// The sort of at most SHORT_LEN keys on a GPU. A key's place is the number of keys that come before
// it. Counting those takes time in the square of the length, but it fills the device, and no
// work-group waits for another.
//
// A group holds all keys in local memory. It takes a warp's worth of them at a time, and each of
// its warps compares those with a share of all.

#if KEY_BYTES == 8
#define HELD ulong
#else
#define HELD uint
#endif

#define SHORT_STORAGE                                       \
  local HELD ranks[SHORT_LEN] __attribute__((aligned(16))); \
  local uint counts[GROUP_SIZE]
#define sort_share(ends, len, share, shares) count_places(ends, len, share, shares, ranks, counts)

INLINE_ON_PTX void count_places(Ends ends, uint len, uint share, uint shares, local HELD* ranks,
                                local uint* counts) {
  const uint blocks = (len + WARP_SIZE - 1) / WARP_SIZE;
  // A group with no block of its own loads nothing. The last block is filled up with the last rank.
  const uint loaded = share < blocks ? blocks * WARP_SIZE : 0;
  _Pragma("unroll 8") for (uint k = item_id(); k < loaded; k += GROUP_SIZE) {
    const HELD rank = rank_of(ends.keys[min(k, len - 1)]);
    ranks[k] = k < len ? rank : KEY_MAX;
  }
  for (uint block = share; block < blocks; block += shares) {
    barrier(CLK_LOCAL_MEM_FENCE);
    const uint place = block * WARP_SIZE + lane_id();
    const HELD own = ranks[place];
    uint before = 0;
    for (uint other = warp_id(); other < blocks; other += WARPS) {
      local const HELD* others = ranks + other * WARP_SIZE;
      if (other < block) {
        UNROLL_ON_PTX for (uint k = 0; k < WARP_SIZE; k++) before += others[k] <= own;
      } else if (other > block) {
        UNROLL_ON_PTX for (uint k = 0; k < WARP_SIZE; k++) before += others[k] < own;
      } else {
        UNROLL_ON_PTX for (uint k = 0; k < WARP_SIZE; k++) {
          before += k < lane_id() ? others[k] <= own : others[k] < own;
        }
      }
    }
    counts[item_id()] = before;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (warp_id() == 0 && place < len) {
      for (uint warp = 1; warp < WARPS; warp++) before += counts[warp * WARP_SIZE + lane_id()];
      move_key(ends, place, before);
    }
  }
}
