// The kernels of a reduction, for every shape: on a CPU a group is one work-item.
//
// Which values meet in which order depends only on their places, so zeros at the end change no sum,
// and every route gives the same bits. The host defines TILE_LEN, WIDTH and CHECKED.

// How many loads a work-item has under way at once.
#define LOADS 8

#define STORAGE local ACC scratch[GROUP_SIZE], warps[WARPS]

// The values of a step, from where a vector starts.
INLINE_ON_PTX WIDE(VALUE) load_step(global const STORED* values) {
#if WIDTH * STORED_BYTES == 16
  const WIDE(STORED) loaded = AS(WIDE(STORED), load_once((global const uint4*)values));
  return widen_loaded(WIDTH, loaded);
#else
  return load_values(WIDTH, values);
#endif
}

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

// The partial result of a tile of `count` values, for the first work-item.
INLINE_ON_PTX ACC fold_tile(global const STORED* tile, uint count, local ACC* scratch,
                            local ACC* warps) {
  const uint own = item_id() * WIDTH, steps = count / STEP_LEN;
  const uint aligned_steps = (size_t)tile % 16 == 0 ? steps : 0;
  Run run;
  start_run(&run);
  uint step = 0;
#if PTX
  for (; step + LOADS <= aligned_steps; step += LOADS) {
    uint4 loaded[LOADS];
    global const uint4* from = (global const uint4*)(tile + own + step * STEP_LEN);
    UNROLL for (uint k = 0; k < LOADS; k++) loaded[k] = load_once(from + k * GROUP_SIZE);
    UNROLL for (uint k = 0; k < LOADS; k++) {
      const WIDE(STORED) stored = AS(WIDE(STORED), loaded[k]);
      take(&run, widen_loaded(WIDTH, stored), step + k);
    }
  }
#endif
  PARTLY_UNROLL_ON_PTX for (; step < aligned_steps; step++) {
    take(&run, load_step(tile + own + step * STEP_LEN), step);
  }
  for (; step < steps; step++) take(&run, load_values(WIDTH, tile + own + step * STEP_LEN), step);
  const uint last = own + steps * STEP_LEN;
  if (last < count) {
    LANES(VALUE) rest;
    UNROLL for (uint k = 0; k < WIDTH; k++) {
      rest.lane[k] = last + k < count ? load_value(tile + last + k) : PADDING(load_value(tile));
    }
    take(&run, rest.all, steps);
  }
  const ACC total = group_total(own < count ? run_result(&run, own) : IDENTITY, scratch, warps);
  return item_id() == 0 ? close_tile(total, tile) : total;
}

// The same for this group's tile of an array, which may be empty.
INLINE_ON_PTX ACC fold_own_tile(global const STORED* values, ulong len, local ACC* scratch,
                                local ACC* warps) {
  const ACC total =
      fold_tile(values + group_id() * TILE_LEN, len_of_tile(group_id(), len), scratch, warps);
  return len == 0 ? OF_NOTHING : total;
}

// Folds the partial results of all tiles, and has the first work-item write the result.
INLINE_ON_PTX void finish_tiles(global const HANDED_OVER ACC* partials, ulong tiles,
                                global RESULT* result, global uint* status, local ACC* scratch,
                                local ACC* warps) {
  ACC total = IDENTITY;
#if PTX
#pragma unroll 16
#endif
  for (ulong tile = item_id(); tile < tiles; tile += GROUP_SIZE) {
    total = combine(total, reopen_tile(partials[tile], tile * TILE_LEN));
  }
  total = group_total(total, scratch, warps);
  if (item_id() > 0) return;
  if (!finish(tiles > 0 ? close_tiles(total, partials) : OF_NOTHING, result) && CHECKED)
    *status = 1;
}

// A partial result for each tile.
GROUP_KERNEL void reduce_tiles(ARRAY(input), global void* partials) {
  STORAGE;
  OPEN_VALUES(input);
  const ACC partial = fold_own_tile(values, len, scratch, warps);
  if (item_id() == 0) ((global ACC*)partials)[group_id()] = partial;
}

// One work-group: the result of all partial results.
GROUP_KERNEL void reduce_partials(global const void* partials, global void* result, ulong tiles,
                                  global uint* status) {
  STORAGE;
  finish_tiles(partials, tiles, result, status, scratch, warps);
}

// The whole reduction of one tile, or with LOOK_BACK of any number. The group that ends last folds
// the partial results, which lie in `memory` after the count of the groups that have ended.
GROUP_KERNEL void reduce_at_once(ARRAY(input), global ACC* memory, global void* result, uint tiles,
                                 global uint* status) {
  STORAGE;
  OPEN_VALUES(input);
  const ACC partial = fold_own_tile(values, len, scratch, warps);
  if (item_id() == 0 && tiles == 1 && !finish(partial, result) && CHECKED) *status = 1;
#if LOOK_BACK
  local uint is_last;
  if (tiles == 1) return;
  if (item_id() == 0) memory[1 + group_id()] = partial;
  if (!arrives_last((global uint*)memory, tiles, &is_last)) return;
  finish_tiles(memory + 1, tiles, result, status, scratch, warps);
#endif
}

// A batch of reductions of at most one tile; see batch.rs. The flags of all come before the
// results.
GROUP_KERNEL void reduce_each(global const void* batch, global void* all_results) {
  STORAGE;
  global RESULT* results = all_results;
  const uint4 entry = ((global const uint4*)batch)[group_id()];
  const ACC partial = fold_tile((global const STORED*)batch + entry.x, entry.y, scratch, warps);
  if (item_id() > 0) return;
  const bool fits =
      finish(entry.y > 0 ? partial : OF_NOTHING, results + get_num_groups(0) + group_id());
  results[group_id()] = !fits;
}
