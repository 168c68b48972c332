// The two kernels of a reduction, for every shape: on a CPU a group is one work-item.
//
// Which values meet in which order depends only on their places, so zeros at the end change no sum.
// The host defines TILE_LEN, WIDTH and CHECKED.

WIDE(VALUE) load_values(global const VALUE* values) {
#if WIDTH * VALUE_BYTES == 16
  return *(global const WIDE(VALUE)*)values;
#else
  return WIDE(vload)(0, values);
#endif
}

// A partial result for each tile.
GROUP_KERNEL void reduce_tiles(global const void* all_values, global void* partials, ulong len) {
  local ACC scratch[GROUP_SIZE], warps[WARPS];
  global const VALUE* tile = (global const VALUE*)all_values + group_id() * TILE_LEN;
  const uint count = (uint)min(len - group_id() * TILE_LEN, (ulong)TILE_LEN);
  const uint own = item_id() * WIDTH, steps = count / STEP_LEN;

  Run run = start_run(tile[0]);
#if PTX
#pragma unroll 8
#endif
  for (uint step = 0; step < steps; step++) {
    take(&run, load_values(tile + own + step * STEP_LEN), step);
  }
  const uint last = own + steps * STEP_LEN;
  if (last < count) {
    LANES(VALUE) rest;
    UNROLL for (uint k = 0; k < WIDTH; k++) {
      rest.lane[k] = last + k < count ? tile[last + k] : PADDING(tile[0]);
    }
    take(&run, rest.all, steps);
  }

  ACC partial = IDENTITY;
  UNROLL for (uint k = 0; k < WIDTH; k++) {
    partial = combine(partial, lane_result(&run, k, tile, own + k));
  }
  partial = group_scan(partial, scratch, warps).total;
  if (item_id() == 0) ((global ACC*)partials)[group_id()] = partial;
}

// One work-group: the result of all partial results.
GROUP_KERNEL void reduce_partials(global const void* partials, global void* result, ulong tiles,
                                  global uint* status) {
  local ACC scratch[GROUP_SIZE], warps[WARPS];
  ACC total = IDENTITY;
#if PTX
#pragma unroll 8
#endif
  for (ulong tile = item_id(); tile < tiles; tile += GROUP_SIZE) {
    total = combine(total, placed(((global const ACC*)partials)[tile], tile * TILE_LEN));
  }
  total = group_scan(total, scratch, warps).total;
  if (item_id() == 0 && !finish(total, tiles, (global RESULT*)result) && CHECKED) *status = 1;
}
