// The first two phases of the segmented scan on GPUs without look-back; see gpu_segments.cl.

// Phase 1: the total of what each tile holds after its last end. Only that is read.
GROUP_KERNEL void sum_tails(ARRAY(input), global const ulong* offsets, global const ulong* firsts,
                            global ulong* sums) {
  OPEN_VALUES(input);
  local uint4 rows[TILE_VECTORS];
  local ACC scratch[GROUP_SIZE], warps[WARPS];
  const ulong tile = group_id();
  const uint tail = tail_of_tile(offsets, firsts, tile), count = len_of_tile(tile, len);
  const bool is_needed = (warp_id() + 1) * WARP_SIZE * ROW_LEN > tail;
  load_tile(rows, values + tile * TILE_LEN, is_needed || !PTX ? count : 0);
  ACC own = IDENTITY;
  if (is_needed) {
    UNROLL_ON_PTX for (uint v = 0; v < VALUE_VECTORS; v++) {
      const Vector in = {own_values(rows)[v]};
      UNROLL for (uint k = 0; k < VALUES_PER_VECTOR; k++) {
        if (item_id() * ROW_LEN + v * VALUES_PER_VECTOR + k >= tail)
          own = combine(own, to_acc(in.values[k]));
      }
    }
  }
  const GroupScan scan = group_scan(own, scratch, warps);
  if (item_id() == 0) sums[tile] = to_bits(scan.total);
}

// Phase 2, one work-group: each total becomes the base of the segment that is open at its tile's
// start.
#define TAILS_PER_ITEM 7
#define TAILS_PER_ROUND (GROUP_SIZE * TAILS_PER_ITEM)

GROUP_KERNEL void scan_tails(global const ulong* firsts, global ulong* sums, ulong tiles,
                             ulong start_bits) {
  const RESULT start = start_result(start_bits);
  local ACC staged[TAILS_PER_ROUND];
  local uchar ends[TAILS_PER_ROUND];
  SCAN_STORAGE;
  local ACC carried;
  if (item_id() == 0) carried = to_acc(start);
  for (ulong first = 0; first < tiles; first += TAILS_PER_ROUND) {
    const uint count = (uint)min(tiles - first, (ulong)TAILS_PER_ROUND);
    UNROLL_ON_PTX for (uint step = 0; step < TAILS_PER_ITEM; step++) {
      const uint k = step * GROUP_SIZE + item_id();
      const bool has_end = k < count && firsts[first + k + 1] > firsts[first + k];
      const ACC total = k < count ? from_bits(sums[first + k]) : IDENTITY;
      staged[k] = has_end ? combine(to_acc(start), total) : total;
      ends[k] = has_end;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
#if ROUNDED_SUM
    const uint run_len = item_id() == 0 ? count : 0, run = 0;
    ACC before = carried;
    barrier(CLK_LOCAL_MEM_FENCE);
#else
    const uint run_len = TAILS_PER_ITEM, run = item_id() * TAILS_PER_ITEM;
    ACC own = IDENTITY, before = carried;
    bool restarts = false;
    for (uint k = run; k < run + run_len; k++)
      own = ends[k] ? staged[k] : combine(own, staged[k]), restarts |= ends[k];
    const GroupScan scan = SCAN_GROUP(own, &restarts);
    before = combine(restarts ? IDENTITY : before, combine(scan.warps, scan.lanes));
#endif
    PARTLY_UNROLL_ON_PTX for (uint k = run; k < run + run_len; k++) {
      const ACC total = staged[k];
      staged[k] = before;
      before = ends[k] ? total : combine(before, total);
    }
    if (run_len > 0 && run + run_len == TAILS_PER_ROUND) carried = before;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint k = item_id(); k < count; k += GROUP_SIZE) sums[first + k] = to_bits(staged[k]);
    barrier(CLK_LOCAL_MEM_FENCE);
  }
}
