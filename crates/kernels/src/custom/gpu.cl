// A tile's fold and scan by a user's operator, for GPUs. The tile passes through local memory, so
// that a warp moves consecutive elements while each work-item works on a row of them.

typedef struct {
  VALUE rows[TILE_LEN];
  ACC lanes[GROUP_SIZE], warps[WARPS];
} TileMemory;

uint len_of_row(uint len) { return min(sub_sat(len, item_id() * ROW_LEN), (uint)ROW_LEN); }

// Loads a tile and scans the totals of its rows.
GroupScan open_tile(global const VALUE* values, uint len, local TileMemory* memory) {
  PARTLY_UNROLL_ON_PTX for (uint k = item_id(); k < len; k += GROUP_SIZE) {
    memory->rows[k] = values[k];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  local VALUE* row = memory->rows + item_id() * ROW_LEN;
  ACC own = IDENTITY;
  for (uint k = 0; k < len_of_row(len); k++) own = combine(own, one_folded(row[k]));
  return group_scan(own, memory->lanes, memory->warps);
}

ACC fold_tile(global const VALUE* values, uint len, local TileMemory* memory) {
  return open_tile(values, len, memory).total;
}

ACC scan_tile(global const VALUE* values, global VALUE* results, uint len, ACC before,
              bool inclusive, local TileMemory* memory) {
  const GroupScan scan = open_tile(values, len, memory);
  local VALUE* row = memory->rows + item_id() * ROW_LEN;
  ACC through = combine(before, combine(scan.warps, scan.lanes));
  for (uint k = 0; k < len_of_row(len); k++) {
    const ACC after = combine(through, one_folded(row[k]));
    row[k] = inclusive ? after.value : through.value;
    through = after;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  PARTLY_UNROLL_ON_PTX for (uint k = item_id(); k < len; k += GROUP_SIZE) {
    results[k] = memory->rows[k];
  }
  return combine(before, scan.total);
}
