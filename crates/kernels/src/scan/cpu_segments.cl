// The segmented scan's kernels for CPUs; see segments.cl.

// Phase 1: the total of what each tile holds after its last end.
CHUNK_KERNEL void sum_tails(ARRAY(input), global const ulong* offsets, global const ulong* firsts,
                            global ulong* sums) {
  OPEN_VALUES(input);
  const ulong tile = get_global_id(0);
  const uint tail = tail_of_tile(offsets, firsts, tile);
  sums[tile] =
      to_bits(fold_tile(values + tile * TILE_LEN + tail, sub_sat(len_of_tile(tile, len), tail)));
}

// Phase 2, one work-item: each total becomes the base of the segment that is open at its tile's
// start.
CHUNK_KERNEL void scan_tails(global const ulong* firsts, global ulong* sums, ulong tiles,
                             ulong start_bits) {
  const RESULT start = start_result(start_bits);
  ACC before = to_acc(start);
  for (ulong tile = 0; tile < tiles; tile++) {
    const ACC total = from_bits(sums[tile]);
    sums[tile] = to_bits(before);
    before = combine(firsts[tile + 1] > firsts[tile] ? to_acc(start) : before, total);
  }
}

// Phase 3: each tile from its base, and from `start` again after each end.
CHUNK_KERNEL void scan_segments(SEGMENT_PARAMETERS) {
  OPEN_SEGMENTS;
  const ulong tile = get_global_id(0);
  const uint count = len_of_tile(tile, len);
  values += tile * TILE_LEN;
  results += tile * TILE_LEN;
  ACC base = from_bits(bases[tile]);
  uint done = 0;
  bool overflow = false;
  for (ulong i = firsts[tile]; i < firsts[tile + 1]; i++) {
    const uint end = end_in_tile(offsets, i, tile, count, status);
    if (end <= done) continue;
    overflow |= scan_tile(values + done, results + done, end - done - !inclusive, end - done, base,
                          inclusive, false);
    base = to_acc(start);
    done = end;
  }
  overflow |=
      scan_tile(values + done, results + done, count - done, count - done, base, inclusive, false);
  if (overflow && checked) atomic_or(status, 1);
}
