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

#if LOOK_BACK
#define SCRATCH_LEN LOOK_BACK_SCRATCH
#else
#define SCRATCH_LEN GROUP_SIZE
#endif

#define SCAN_STORAGE                          \
  local ACC lanes[SCRATCH_LEN], warps[WARPS]; \
  local uchar lane_restarts[GROUP_SIZE], warp_restarts[WARPS]
#define SCAN_GROUP(own, restarts) \
  segmented_group_scan(own, restarts, lanes, lane_restarts, warps, warp_restarts)

#if EVEN

// The bits of a row whose first value has so many of its segment before it.
ulong even_ends(ulong before, ulong segment_len) {
  ulong ends = 0;
  for (ulong at = segment_len - 1 - before; at < ROW_LEN; at += segment_len) ends |= 1ul << at;
  return ends;
}

#elif LOOK_BACK

// How many offsets are at most `bound`, and the same for the next tile's bound. Each of the `steps`
// cuts the range GROUP_SIZE + 1 ways.
ulong2 count_offsets(global const ulong* offsets, ulong count, ulong bound, uint steps,
                     local uint* votes) {
  for (uint k = item_id(); k < 2 * steps; k += GROUP_SIZE) votes[k] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  ulong2 below = 0;
  ulong stride = 1;
  for (uint step = 1; step < steps; step++) stride *= GROUP_SIZE + 1;
  for (uint step = 0; step < steps; step++, stride /= GROUP_SIZE + 1) {
    const ulong2 probe = below + (item_id() + 1) * stride - 1;
    if (probe.x < count && offsets[probe.x] <= bound) atomic_inc(votes + 2 * step);
    if (probe.y < count && offsets[probe.y] <= bound + TILE_LEN) atomic_inc(votes + 2 * step + 1);
    barrier(CLK_LOCAL_MEM_FENCE);
    below += (ulong2)(votes[2 * step], votes[2 * step + 1]) * stride;
  }
  return below;
}

#endif

// Scans each tile from its base, and from `start` again after each end. With LOOK_BACK that is the
// whole scan, and otherwise its third phase. EVEN segments, which need LOOK_BACK, have one length
// and no offsets.
#if EVEN
GROUP_KERNEL void scan_segments(ARRAY(input), ulong segment_len, ulong tiles, global uint* states,
                                uint generation, SEGMENT_RESULTS) {
#elif LOOK_BACK
GROUP_KERNEL void scan_segments(ARRAY(input), global const ulong* offsets, ulong offset_count,
                                ulong tiles, uint steps, global uint* states, uint generation,
                                SEGMENT_RESULTS) {
#else
GROUP_KERNEL void scan_segments(SEGMENT_PARAMETERS) {
#endif
  OPEN_SEGMENTS;
  local uint4 rows[TILE_VECTORS];
  SCAN_STORAGE;
#if LOOK_BACK
  local uint ticket;
  local ACC answer;
  const ulong tile = claim_tile(states, tiles, &ticket);
#else
  const ulong tile = group_id();
#endif
  const uint count = len_of_tile(tile, len);
#if EVEN
  prefetch_tile(values, tile + PREFETCH_TILES, len);
  const ulong begun = tile * TILE_LEN % segment_len;
  const ulong ends = even_ends((begun + item_id() * ROW_LEN) % segment_len, segment_len);
  const bool has_end = segment_len - begun <= TILE_LEN;
  load_tile(rows, values + tile * TILE_LEN, count);
#else
  local uint end_bits[GROUP_SIZE][2];
  end_bits[item_id()][0] = end_bits[item_id()][1] = 0;
  // The values come into the cache while the offsets are read.
  prefetch_tile(values, tile, len);
#if LOOK_BACK
  if (tile == 0 && item_id() == 0) check_ends(offsets, offset_count, len, status);
  const ulong2 below =
      count_offsets(offsets, offset_count, tile * TILE_LEN, steps, (local uint*)lanes);
  const ulong first = tile == 0 ? 0 : below.x, last = tile == tiles - 1 ? offset_count : below.y;
#else
  const ulong first = firsts[tile], last = firsts[tile + 1];
  barrier(CLK_LOCAL_MEM_FENCE);
#endif
  PARTLY_UNROLL_ON_PTX for (ulong i = first + item_id(); i < last; i += GROUP_SIZE) {
    const uint end = end_in_tile(offsets, i, tile, count, status);
    const uint row = (end - 1) / ROW_LEN, column = (end - 1) % ROW_LEN;
    if (end > 0) atomic_or(&end_bits[row][column / 32], 1u << column % 32);
  }
  load_tile(rows, values + tile * TILE_LEN, count);
  barrier(CLK_LOCAL_MEM_FENCE);
  const ulong ends = upsample(end_bits[item_id()][1], end_bits[item_id()][0]);
  const bool has_end = last > first;
#endif

  ACC own = IDENTITY;
  UNROLL_ON_PTX for (uint v = 0; v < VALUE_VECTORS; v++) {
    const Vector in = {own_values(rows)[v]};
    UNROLL for (uint k = 0; k < VALUES_PER_VECTOR; k++) {
      own = ends >> (v * VALUES_PER_VECTOR + k) & 1 ? IDENTITY : combine(own, to_acc(in.values[k]));
    }
  }
  bool restarts = ends != 0;
  GroupScan scan = SCAN_GROUP(own, &restarts);
#if LOOK_BACK
  ACC base =
      look_back(states, tile, generation, to_acc(start), scan.total, has_end, lanes, &answer);
#else
  ACC base = from_bits(bases[tile]);
#endif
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
