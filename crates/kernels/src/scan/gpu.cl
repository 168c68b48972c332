// The scan's kernels for GPUs: a work-group a tile, a work-item a row.
//
// `values` and `results` may be one buffer: a group has read its tile before it writes any of it.
// The last value of an exclusive scan is in no output, so it is not read and cannot overflow.

#define SCRATCH_LEN (GROUP_SIZE > LOOK_BACK_DEPTH ? GROUP_SIZE : LOOK_BACK_DEPTH)

// Loads a tile and scans the totals of its rows.
GroupScan open_tile(global const VALUE* values, ulong tile, ulong len, local uint4* rows,
                    local ACC* scratch, local ACC* warps) {
  load_tile(rows, values + tile * TILE_LEN, len_of_tile(tile, len));
  ACC own = IDENTITY;
  UNROLL_ON_PTX for (uint v = 0; v < VALUE_VECTORS; v++) {
    const Vector in = {own_values(rows)[v]};
    UNROLL for (uint k = 0; k < VALUES_PER_VECTOR; k++) own = combine(own, to_acc(in.values[k]));
  }
  return group_scan(own, scratch, warps);
}

// The running value of a row, and an output from it.
#if FLOATING && OP_SUM
#define FIRST_OWN IDENTITY
#define OUTPUT to_result(combine(base, combine(scan.warps, combine(scan.lanes, own))))
#else
#define FIRST_OWN combine(base, combine(scan.warps, scan.lanes))
#define OUTPUT to_result(own)
#endif

// Scans an open tile from `base` and stores it. Tells whether this work-item's row overflowed.
bool finish_tile(global RESULT* results, ulong tile, ulong len, local uint4* rows, ACC base,
                 GroupScan scan, bool inclusive) {
  ACC own = FIRST_OWN;
  RESULT before = OUTPUT;
  bool overflow = false;
  UNROLL_ON_PTX for (uint v = 0; v < VALUE_VECTORS; v++) {
    const Vector in = {own_values(rows)[v]};
    UNROLL for (uint part = 0; part < RESULT_BYTES / VALUE_BYTES; part++) {
      Vector out;
      UNROLL for (uint k = 0; k < RESULTS_PER_VECTOR; k++) {
        const VALUE x = in.values[part * RESULTS_PER_VECTOR + k];
        own = combine(own, to_acc(x));
        const RESULT after = OUTPUT;
        overflow |= overflows(before, x, after);
        out.results[k] = inclusive ? after : before;
        before = after;
      }
      own_results(rows)[v * (RESULT_BYTES / VALUE_BYTES) + part] = out.bits;
    }
  }
  store_tile(results + tile * TILE_LEN, rows, len_of_tile(tile, len));
  return overflow;
}

// Phase 1: the total of each tile.
GROUP_KERNEL void sum_tiles(global const VALUE* values, global ulong* sums, ulong len) {
  local uint4 rows[TILE_VECTORS];
  local ACC scratch[GROUP_SIZE], warps[WARPS];
  const GroupScan scan = open_tile(values, group_id(), len, rows, scratch, warps);
  if (item_id() == 0) sums[group_id()] = to_bits(scan.total);
}

#define SUMS_PER_ITEM (2 * VECTORS - 1)
#define SUMS_PER_ROUND (GROUP_SIZE * SUMS_PER_ITEM)

// One work-group: each total becomes the fold of `base` and the totals before it. Gives its first
// work-item the fold of all.
ACC scan_totals(global ulong* sums, ulong tiles, ACC base, local ACC* staged, local ACC* scratch,
                local ACC* warps) {
  for (ulong first = 0; first < tiles; first += SUMS_PER_ROUND) {
    const uint count = (uint)min(tiles - first, (ulong)SUMS_PER_ROUND);
    UNROLL_ON_PTX for (uint step = 0; step < SUMS_PER_ITEM; step++) {
      const uint k = step * GROUP_SIZE + item_id();
      staged[k] = k < count ? from_bits(sums[first + k]) : IDENTITY;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
#if FLOATING && OP_SUM
    // Tiles are one left fold, so one work-item takes them all.
    const uint run_len = item_id() == 0 ? count : 0;
    local ACC* run = staged;
    ACC before = base;
#else
    const uint run_len = SUMS_PER_ITEM;
    local ACC* run = staged + item_id() * SUMS_PER_ITEM;
    ACC own = IDENTITY;
    for (uint k = 0; k < run_len; k++) own = combine(own, run[k]);
    const GroupScan scan = group_scan(own, scratch, warps);
    ACC before = combine(base, combine(scan.warps, scan.lanes));
#endif
    _Pragma("unroll 16") for (uint k = 0; k < run_len; k++) {
      const ACC total = run[k];
      run[k] = before;
      before = combine(before, total);
    }
#if FLOATING && OP_SUM
    base = before;
#else
    base = combine(base, scan.total);
#endif
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint k = item_id(); k < count; k += GROUP_SIZE) sums[first + k] = to_bits(staged[k]);
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  return base;
}

// Phase 2.
GROUP_KERNEL void scan_sums(global ulong* sums, ulong tiles, RESULT start) {
  local ACC staged[SUMS_PER_ROUND], scratch[GROUP_SIZE], warps[WARPS];
  scan_totals(sums, tiles, to_acc(start), staged, scratch, warps);
}

// Phase 2 for a chunk of a longer scan, which takes up and hands on `carry`.
GROUP_KERNEL void carry_sums(global ulong* sums, global ulong* carry, ulong tiles, RESULT start,
                             uint is_first) {
  local ACC staged[SUMS_PER_ROUND], scratch[GROUP_SIZE], warps[WARPS];
  const ACC base = is_first ? to_acc(start) : from_bits(*carry);
  barrier(CLK_GLOBAL_MEM_FENCE);
  const ACC total = scan_totals(sums, tiles, base, staged, scratch, warps);
  if (item_id() == 0) *carry = to_bits(total);
}

// Phase 3: each tile from its base. The last tile goes first, being likeliest still in the cache.
GROUP_KERNEL void scan_tiles(global const VALUE* values, global const ulong* bases,
                             global RESULT* results, ulong len, ulong inputs, uint inclusive,
                             uint checked, global uint* status) {
  local uint4 rows[TILE_VECTORS];
  local ACC scratch[GROUP_SIZE], warps[WARPS];
  const ulong tile = (len - 1) / TILE_LEN - group_id();
  const ACC base = from_bits(bases[tile]);
  const GroupScan scan = open_tile(values, tile, inputs, rows, scratch, warps);
  if (finish_tile(results, tile, len, rows, base, scan, inclusive) && checked) atomic_or(status, 1);
}

// The whole scan of at most one tile.
GROUP_KERNEL void scan_short(global const VALUE* values, RESULT start, global RESULT* results,
                             ulong len, uint inclusive, uint checked, global uint* status) {
  local uint4 rows[TILE_VECTORS];
  local ACC scratch[GROUP_SIZE], warps[WARPS];
  const GroupScan scan = open_tile(values, 0, len - !inclusive, rows, scratch, warps);
  if (finish_tile(results, 0, len, rows, to_acc(start), scan, inclusive) && checked)
    atomic_or(status, 1);
}

// Many such scans, each with the bits that it would have alone; see batch.rs.
GROUP_KERNEL void scan_each(global const VALUE* values, global RESULT* results, RESULT start,
                            uint inclusive) {
  local uint4 rows[TILE_VECTORS];
  local ACC scratch[GROUP_SIZE], warps[WARPS];
  local uint overflow;
  const uint2 place = ((global const uint2*)values)[group_id()];
  if (item_id() == 0) overflow = 0;
  const GroupScan scan =
      open_tile(values + place.x, 0, sub_sat(place.y, (uint)!inclusive), rows, scratch, warps);
  if (finish_tile(results + place.x, 0, place.y, rows, to_acc(start), scan, inclusive))
    atomic_or(&overflow, 1);
  barrier(CLK_LOCAL_MEM_FENCE);
  if (item_id() == 0) results[group_id()] = overflow;
}

// The whole scan in one pass over memory.
GROUP_KERNEL void scan_one_pass(global const VALUE* values, RESULT start, global uint* states,
                                uint generation, global RESULT* results, ulong len, uint inclusive,
                                uint checked, global uint* status) {
  local uint4 rows[TILE_VECTORS];
  local ACC scratch[SCRATCH_LEN], warps[WARPS], answer;
  local uint ticket;
  const ulong tile = claim_tile(states, (len - 1) / TILE_LEN + 1, &ticket);
  if (PREFETCH_TILES > 0) prefetch_tile(values, tile + PREFETCH_TILES, len);
  const GroupScan scan = open_tile(values, tile, len - !inclusive, rows, scratch, warps);
  const ACC base = look_back(states, tile, generation, to_acc(start), scan.total, scratch, &answer);
  if (finish_tile(results, tile, len, rows, base, scan, inclusive) && checked) atomic_or(status, 1);
}
