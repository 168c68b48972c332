// The scan's kernels, for every shape and operator. The shape's file defines:
//   TILE_STORAGE, SUMS_STORAGE    the local memory that the next three need
//   fold_tile(values, count)      the total of a tile
//   scan_tile(values, results, inputs, outputs, base, inclusive, streaming)
//                                 scans `inputs` values into as many results, or one more, and
//                                 tells whether this work-item's share overflowed
//   scan_totals(sums, tiles, base)
//                                 makes each total the fold of `base` and the totals before it, and
//                                 gives the first work-item the fold of all
//
// `values` and `results` may be one buffer: a group has read its tile before it writes any of it.
// The last value of an exclusive scan is in no output, so it is not read and cannot overflow.

#define OVERFLOWED 1
#define NOTHING_TO_FOLD 2

// A scan begins with what an earlier chunk carried, or else with the bits of a start value.
#define START_PARAMETERS global const void *carry, ulong start
#define FIRST_BASE (carry ? load_partial(carry, 0) : from_start(start))

#define RESULT_PARAMETERS global void *results, uint inclusive, uint checked, global uint *status

// Phase 1: the total of each tile.
GROUP_KERNEL void sum_tiles(ARRAY(input), global void* sums) {
  TILE_STORAGE;
  OPEN_VALUES(input);
  const ulong tile = group_id();
  const ACC total = fold_tile(values + tile * TILE_LEN, len_of_tile(tile, len));
  if (item_id() == 0) store_partial(sums, tile, total);
}

// Phase 2, one work-group: each total becomes its tile's base. `through` is the next chunk's carry.
GROUP_KERNEL void scan_sums(global void* sums, ulong tiles, START_PARAMETERS,
                            global void* through) {
  SUMS_STORAGE;
  const ACC total = scan_totals(sums, tiles, FIRST_BASE);
  if (item_id() == 0) store_partial(through, 0, total);
}

// Phase 3: each tile from its base. The last tile goes first, being likeliest still in the cache.
GROUP_KERNEL void scan_tiles(ARRAY(input), global const void* bases, RESULT_PARAMETERS,
                             uint is_last) {
  TILE_STORAGE;
  OPEN_VALUES(input);
  const ulong tile = (max_len_of(STORED, input) - 1) / TILE_LEN - group_id();
  const ulong first = tile * TILE_LEN, inputs = len - (is_last && !inclusive);
  if (first >= len) return;
  const bool streaming = len * RESULT_BYTES > CACHE_BYTES && input_buffer != results;
  const bool overflow =
      scan_tile(values + first, (global RESULT*)results + first, len_of_tile(tile, inputs),
                len_of_tile(tile, len), load_partial(bases, tile), inclusive, streaming);
  if (overflow && checked) atomic_or(status, OVERFLOWED);
}

#define scan_alone(values, results, len, base) \
  scan_tile(values, results, sub_sat((uint)(len), (uint)!inclusive), len, base, inclusive, false)

// The whole scan of at most one tile.
GROUP_KERNEL void scan_short(ARRAY(input), START_PARAMETERS, RESULT_PARAMETERS) {
  TILE_STORAGE;
  OPEN_VALUES(input);
  if (scan_alone(values, results, len, FIRST_BASE) && checked) atomic_or(status, OVERFLOWED);
}

#if LOOK_BACK

// The whole scan in one pass over memory.
GROUP_KERNEL void scan_one_pass(ARRAY(input), START_PARAMETERS, global uint* states,
                                uint generation, RESULT_PARAMETERS) {
  local BITS rows[TILE_VECTORS];
  local ACC scratch[LOOK_BACK_SCRATCH], warps[WARPS], answer;
  local uint ticket;
  OPEN_VALUES(input);
  const ulong tile = claim_tile(states, (max_len_of(STORED, input) - 1) / TILE_LEN + 1, &ticket);
  const ulong first = tile * TILE_LEN;
  if (first >= len) return;
  if (PREFETCH_TILES > 0) prefetch_tile(values, tile + PREFETCH_TILES, len);
  const uint inputs = len_of_tile(tile, len - !inclusive);
  const GroupScan scan = open_tile(values + first, inputs, rows, scratch, warps);
  const ACC base =
      look_back(states, tile, generation, FIRST_BASE, scan.total, false, scratch, &answer);
  const bool overflow = finish_tile((global RESULT*)results + first, inputs, len_of_tile(tile, len),
                                    rows, base, scan, inclusive);
  if (overflow && checked) atomic_or(status, OVERFLOWED);
}

#endif

#if HAS_IDENTITY

// A batch of short scans, each with the bits that it would have alone; see batch.rs.
GROUP_KERNEL void scan_each(global const void* batch, global void* all_results, uint inclusive) {
  TILE_STORAGE;
  local uint overflow;
  global RESULT* results = all_results;
  const uint4 entry = ((global const uint4*)batch)[group_id()];
  if (item_id() == 0) overflow = 0;
  if (scan_alone((global const STORED*)batch + entry.x, results + entry.x, entry.y,
                 from_start(as_ulong(entry.zw)))) {
    atomic_or(&overflow, 1);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  if (item_id() == 0) results[group_id()] = overflow;
}

// The same for rows of at most one tile, which lie one after another.
GROUP_KERNEL void scan_rows(ARRAY(input), ulong row_len, ulong start, RESULT_PARAMETERS) {
  TILE_STORAGE;
  OPEN_VALUES(input);
  bool overflow = false;
  for (ulong first = group_id() * row_len; first < len; first += get_num_groups(0) * row_len) {
    overflow |=
        scan_alone(values + first, (global RESULT*)results + first, row_len, from_start(start));
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (overflow && checked) atomic_or(status, OVERFLOWED);
}

#else

// The end of a reduction, after phase 1: the fold of the start and all totals.
GROUP_KERNEL void fold_sums(global void* sums, ulong tiles, START_PARAMETERS, global void* result,
                            global uint* status) {
  SUMS_STORAGE;
  const ACC total = scan_totals(sums, tiles, FIRST_BASE);
  if (item_id() > 0) return;
  *(global RESULT*)result = to_result(total);
  if (holds_nothing(total)) *status = NOTHING_TO_FOLD;
}

#endif
