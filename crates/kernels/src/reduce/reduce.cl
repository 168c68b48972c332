// The two kernels of a reduction, for every shape: on a CPU a group is one work-item.
//
// Which values meet in which order depends only on their places, so zeros at the end change no sum.
// The host defines TILE_LEN, WIDTH and CHECKED.

// How many loads a work-item has under way at once.
#define LOADS (4 * VALUE_BYTES / STORED_BYTES)

// The values of a step, from where a vector starts.
WIDE(VALUE) load_step(global const STORED* values) {
#if WIDTH * STORED_BYTES == 16 && !WIDENS
  return AS(WIDE(VALUE), load_once((global const uint4*)values));
#elif WIDTH * VALUE_BYTES == 16
  return load_aligned(WIDTH, values);
#else
  return load_values(WIDTH, values);
#endif
}

// The fold of all work-items' partial results, for the first of them.
ACC group_total(ACC own, local ACC* scratch, local ACC* warps) {
#if PTX
  UNROLL for (uint step = 16; step > 0; step /= 2) {
    const uint4 words = as_uint4(own);
    const uint other = lane_id() ^ step;
    own = combine(own,
                  as_ulong2((uint4)(shuffle_word(words.x, other), shuffle_word(words.y, other),
                                    shuffle_word(words.z, other), shuffle_word(words.w, other))));
  }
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

// A partial result for each tile.
GROUP_KERNEL void reduce_tiles(ARRAY(input), global void* partials) {
  local ACC scratch[GROUP_SIZE], warps[WARPS];
  OPEN_VALUES(input);
  global const STORED* tile = values + group_id() * TILE_LEN;
  const uint count = len_of_tile(group_id(), len);
  const uint own = item_id() * WIDTH, steps = count / STEP_LEN;
  if (count == 0) {
    if (item_id() == 0) ((global ACC*)partials)[group_id()] = len == 0 ? OF_NOTHING : IDENTITY;
    return;
  }

  const VALUE first = load_value(tile);
  const uint aligned_steps = starts_a_vector(tile) ? steps : 0;
  Run run = start_run(first);
  uint step = 0;
#if PTX
  for (; step + LOADS <= aligned_steps; step += LOADS) {
    WIDE(VALUE) loaded[LOADS];
    global const STORED* from = tile + own + step * STEP_LEN;
    UNROLL for (uint k = 0; k < LOADS; k++) loaded[k] = load_step(from + k * STEP_LEN);
    UNROLL for (uint k = 0; k < LOADS; k++) take(&run, loaded[k], step + k);
  }
#endif
  for (; step < aligned_steps; step++) take(&run, load_step(tile + own + step * STEP_LEN), step);
  for (; step < steps; step++) take(&run, load_values(WIDTH, tile + own + step * STEP_LEN), step);
  const uint last = own + steps * STEP_LEN;
  if (last < count) {
    LANES(VALUE) rest;
    UNROLL for (uint k = 0; k < WIDTH; k++) {
      rest.lane[k] = last + k < count ? load_value(tile + last + k) : PADDING(first);
    }
    take(&run, rest.all, steps);
  }

  ACC partial = IDENTITY;
  UNROLL for (uint k = 0; k < WIDTH; k++) {
    partial = combine(partial, lane_result(&run, k, tile, own + k));
  }
  partial = group_total(partial, scratch, warps);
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
  total = group_total(total, scratch, warps);
  if (item_id() == 0 && !finish(tiles > 0 ? total : OF_NOTHING, result) && CHECKED) *status = 1;
}
