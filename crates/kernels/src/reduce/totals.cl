// How the runs of a group's work-items, and then the tiles, become one partial result.

// The fold of all work-items' partial results, for the first of them.
INLINE_ON_PTX ACC group_total(ACC own, local ACC* scratch, local ACC* warps) {
#if PTX
  UNROLL for (uint step = 16; step > 0; step /= 2) own =
      combine(own, from_lane(own, lane_id() ^ step));
  if (lane_id() == 0) warps[warp_id()] = own;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (item_id() == 0) {
    UNROLL for (uint warp = 1; warp < WARPS; warp++) own = combine(own, warps[warp]);
  }
  return own;
#else
  return group_scan(own, scratch, warps).total;
#endif
}

// The fold of a tile of `count` values, for the first work-item to close. Each work-item's run
// began at the place `own`.
INLINE_ON_PTX ACC fold_runs(const Run* run, uint own, uint count, local ACC* scratch,
                            local ACC* warps) {
  return group_total(own < count ? run_result(run, own) : IDENTITY, scratch, warps);
}

// The rest of the device waits while one group reads the partial results, so its loads overlap.
#define PARTIALS_AT_ONCE (PTX ? 8 : 1)

// The fold of all tiles' partial results, likewise.
INLINE_ON_PTX ACC fold_partials(global const HANDED_OVER ACC* partials, ulong tiles,
                                local ACC* scratch, local ACC* warps) {
  ACC total = IDENTITY;
  for (ulong first = item_id(); first < tiles; first += PARTIALS_AT_ONCE * GROUP_SIZE) {
    ACC loaded[PARTIALS_AT_ONCE];
    UNROLL for (uint k = 0; k < PARTIALS_AT_ONCE; k++) {
      loaded[k] = partials[min(first + k * GROUP_SIZE, tiles - 1)];
    }
    UNROLL for (uint k = 0; k < PARTIALS_AT_ONCE; k++) {
      const ulong tile = first + k * GROUP_SIZE;
      if (tile < tiles) total = combine(total, reopen_tile(loaded[k], tile * TILE_LEN));
    }
  }
  return group_total(total, scratch, warps);
}
