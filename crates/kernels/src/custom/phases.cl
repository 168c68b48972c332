// The kernels of a user's operator, for every shape. That shape's file defines, for a tile of at
// least one element, fold_tile, and scan_tile, which gives the fold of `before` and the tile. Its
// values and results may be the same memory.

// Phase 1: the total of each tile.
GROUP_KERNEL void total_tiles(global const void* values, global void* totals, ulong len) {
  local TileMemory memory;
  const ulong tile = group_id();
  const ACC total =
      fold_tile((global const VALUE*)values + tile * TILE_LEN, len_of_tile(tile, len), &memory);
  if (item_id() == 0) ((global VALUE*)totals)[tile] = total.value;
}

// Phase 2, one work-group: each total becomes the fold of the start and the totals through it.
GROUP_KERNEL void scan_totals(global void* all_totals, ulong len) {
  local TileMemory memory;
  ACC before = start_folded();
  for (ulong tile = 0; tile * TILE_LEN < len; tile++) {
    global VALUE* totals = (global VALUE*)all_totals + tile * TILE_LEN;
    before = scan_tile(totals, totals, len_of_tile(tile, len), before, true, &memory);
    barrier(CLK_LOCAL_MEM_FENCE);
  }
}

// Phase 3: each tile from the fold of all before it.
GROUP_KERNEL void scan_tiles(global const void* values, global const void* totals,
                             global void* results, ulong len, uint inclusive) {
  local TileMemory memory;
  const ulong tile = group_id(), first = tile * TILE_LEN;
  ACC before = start_folded();
  if (tile > 0) before = one_folded(((global const VALUE*)totals)[tile - 1]);
  scan_tile((global const VALUE*)values + first, (global VALUE*)results + first,
            len_of_tile(tile, len), before, inclusive, &memory);
}

// Phase 2 of a reduction, one work-group.
GROUP_KERNEL void reduce_totals(global const void* all_totals, global void* result, ulong len) {
  local TileMemory memory;
  ACC total = start_folded();
  for (ulong tile = 0; tile * TILE_LEN < len; tile++) {
    global const VALUE* totals = (global const VALUE*)all_totals + tile * TILE_LEN;
    total = combine(total, fold_tile(totals, len_of_tile(tile, len), &memory));
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (item_id() == 0) *(global VALUE*)result = total.value;
}
