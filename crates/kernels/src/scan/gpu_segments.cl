// The segmented scan's kernels for GPUs; see segments.cl. A row's bits say which of its elements
// end a segment. Every level is a left fold that starts again after an end, so floats keep their
// promises.

// As group_scan(), over what each row holds after its last end. `restarts` tells whether a row ends
// a segment, and on return whether an earlier row does.
GroupScan segmented_group_scan(ACC own, bool* restarts, local ACC* lanes,
                               local uchar* lane_restarts, local ACC* warps,
                               local uchar* warp_restarts) {
  GroupScan scan = {IDENTITY, IDENTITY, IDENTITY};
  lanes[item_id()] = own;
  lane_restarts[item_id()] = *restarts;
  warp_sync();
  bool in_warp = false, in_group = false;
  UNROLL_ON_PTX for (uint lane = 0; lane + 1 < WARP_SIZE; lane++) {
    const ACC earlier = lanes[warp_id() * WARP_SIZE + lane];
    const bool again = lane_restarts[warp_id() * WARP_SIZE + lane];
    if (lane < lane_id())
      scan.lanes = again ? earlier : combine(scan.lanes, earlier), in_warp |= again;
  }
  if (lane_id() == WARP_SIZE - 1) {
    warps[warp_id()] = *restarts ? own : combine(scan.lanes, own);
    warp_restarts[warp_id()] = *restarts || in_warp;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  UNROLL_ON_PTX for (uint warp = 0; warp < WARPS; warp++) {
    if (warp == warp_id() && !in_warp) scan.warps = scan.total;
    if (warp < warp_id()) in_group |= warp_restarts[warp];
    scan.total = warp_restarts[warp] ? warps[warp] : combine(scan.total, warps[warp]);
  }
  *restarts = in_warp || in_group;
  return scan;
}

#define SCAN_STORAGE                         \
  local ACC lanes[GROUP_SIZE], warps[WARPS]; \
  local uchar lane_restarts[GROUP_SIZE], warp_restarts[WARPS]
#define SCAN_GROUP(own, restarts) \
  segmented_group_scan(own, restarts, lanes, lane_restarts, warps, warp_restarts)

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

// Phase 3: each tile from its base, and from `start` again after each end.
GROUP_KERNEL void scan_segments(SEGMENT_PARAMETERS) {
  OPEN_SEGMENTS;
  local uint4 rows[TILE_VECTORS];
  local uint end_bits[GROUP_SIZE][2];
  SCAN_STORAGE;
  const ulong tile = group_id(), first = firsts[tile], last = firsts[tile + 1];
  const uint count = len_of_tile(tile, len);
  ACC base = from_bits(bases[tile]);
  end_bits[item_id()][0] = end_bits[item_id()][1] = 0;
  // The values come into the cache while the offsets are read.
  prefetch_tile(values, tile, len);
  barrier(CLK_LOCAL_MEM_FENCE);
  PARTLY_UNROLL_ON_PTX for (ulong i = first + item_id(); i < last; i += GROUP_SIZE) {
    const uint end = end_in_tile(offsets, i, tile, count, status);
    const uint row = (end - 1) / ROW_LEN, column = (end - 1) % ROW_LEN;
    if (end > 0) atomic_or(&end_bits[row][column / 32], 1u << column % 32);
  }
  load_tile(rows, values + tile * TILE_LEN, count);
  barrier(CLK_LOCAL_MEM_FENCE);
  const ulong ends = upsample(end_bits[item_id()][1], end_bits[item_id()][0]);

  ACC own = IDENTITY;
  UNROLL_ON_PTX for (uint v = 0; v < VALUE_VECTORS; v++) {
    const Vector in = {own_values(rows)[v]};
    UNROLL for (uint k = 0; k < VALUES_PER_VECTOR; k++) {
      own = ends >> (v * VALUES_PER_VECTOR + k) & 1 ? IDENTITY : combine(own, to_acc(in.values[k]));
    }
  }
  bool restarts = ends != 0;
  GroupScan scan = SCAN_GROUP(own, &restarts);
  if (restarts) base = to_acc(start);

  own = FIRST_OWN;
  RESULT before = OUTPUT;
  bool overflow = false;
  UNROLL_ON_PTX for (uint v = 0; v < VALUE_VECTORS; v++) {
    const Vector in = {own_values(rows)[v]};
    UNROLL for (uint part = 0; part < RESULT_BYTES / VALUE_BYTES; part++) {
      Vector out;
      UNROLL for (uint k = 0; k < RESULTS_PER_VECTOR; k++) {
        const VALUE x = in.values[part * RESULTS_PER_VECTOR + k];
        const bool is_end = ends >> (v * VALUES_PER_VECTOR + part * RESULTS_PER_VECTOR + k) & 1;
        own = combine(own, to_acc(x));
        const RESULT after = OUTPUT;
        overflow |= overflows(before, x, after) & (inclusive | !is_end);
        out.results[k] = inclusive ? after : before;
        before = is_end ? start : after;
        if (is_end) base = to_acc(start), scan.warps = scan.lanes = IDENTITY, own = FIRST_OWN;
      }
      own_results(rows)[v * (RESULT_BYTES / VALUE_BYTES) + part] = out.bits;
    }
  }
  if (overflow && checked) atomic_or(status, 1);
  store_tile(results + tile * TILE_LEN, rows, count);
}
