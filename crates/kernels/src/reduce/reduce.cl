// The kernels of a reduction, for every shape: on a CPU a group is one work-item.
//
// Which values meet in which order depends only on their places, so zeros at the end change no sum,
// and every route gives the same bits. The host defines TILE_LEN, WIDTH and CHECKED.

#define STORAGE local ACC scratch[GROUP_SIZE], warps[WARPS]

// The partial result of a tile of `count` values, for the first work-item.
INLINE_ON_PTX ACC fold_tile(global const STORED* tile, uint count, local ACC* scratch,
                            local ACC* warps) {
  Walk walk = {tile};
  start_run(&walk.run);
  walk_tile(&walk, count, (size_t)tile % 16 == 0);
  const ACC total = fold_runs(&walk.run, item_id() * WIDTH, count, scratch, warps);
  return item_id() == 0 ? close_tile(total, tile) : total;
}

// The same for this group's tile of an array, which may be empty.
INLINE_ON_PTX ACC fold_own_tile(global const STORED* values, ulong len, local ACC* scratch,
                                local ACC* warps) {
  const ACC total =
      fold_tile(values + group_id() * TILE_LEN, len_of_tile(group_id(), len), scratch, warps);
  return len == 0 ? OF_NOTHING : total;
}

// Writes the result, and tells whether there is one that fits.
INLINE_ON_PTX bool write_result(ACC total, global RESULT* to) {
  RESULT result;
  const bool fits = finish(total, &result);
  *to = result;
  return fits;
}

// Folds the partial results of all tiles, and has the first work-item write the result.
INLINE_ON_PTX void finish_tiles(global const HANDED_OVER ACC* partials, ulong tiles,
                                global RESULT* result, global uint* status, local ACC* scratch,
                                local ACC* warps) {
  const ACC total = fold_partials(partials, tiles, scratch, warps);
  if (item_id() > 0) return;
  const bool fits = write_result(tiles > 0 ? close_tiles(total, partials) : OF_NOTHING, result);
  if (!fits && CHECKED) *status = 1;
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
  if (item_id() == 0 && tiles == 1 && !write_result(partial, result) && CHECKED) *status = 1;
#if LOOK_BACK
  local uint is_last;
  // PoCL 7 needs a barrier between a branch for some work-items and each end of the kernel.
  if (!PTX) barrier(CLK_LOCAL_MEM_FENCE);
  if (tiles == 1) return;
  if (item_id() == 0) memory[1 + group_id()] = partial;
  if (!arrives_last((global uint*)memory, tiles, &is_last)) return;
  finish_tiles(memory + 1, tiles, result, status, scratch, warps);
  if (!PTX) barrier(CLK_LOCAL_MEM_FENCE);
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
      write_result(entry.y > 0 ? partial : OF_NOTHING, results + get_num_groups(0) + group_id());
  results[group_id()] = !fits;
}
