// What a GPU does with a tile of a scan: a work-group a tile, a work-item a row. See kernels.cl.

#define TILE_STORAGE             \
  local BITS rows[TILE_VECTORS]; \
  local ACC scratch[GROUP_SIZE], warps[WARPS]

// What value `k` of this work-item's row adds to a fold, in a tile of `count` values.
#if HAS_IDENTITY
#define term(x, k, count) to_acc(x)
#else
#define term(x, k, count) (item_id() * ROW_LEN + (k) < (count) ? to_acc(x) : IDENTITY)
#endif

// Loads a tile and scans the totals of its rows.
GroupScan open_tile(global const STORED* values, uint count, local BITS* rows, local ACC* scratch,
                    local ACC* warps) {
  load_tile(rows, values, count);
  ACC own = IDENTITY;
  UNROLL_ON_PTX for (uint v = 0; v < VALUE_VECTORS; v++) {
    const Vector in = {own_values(rows)[v]};
    UNROLL for (uint k = 0; k < VALUES_PER_VECTOR; k++) {
      own = combine(own, term(in.values[k], v * VALUES_PER_VECTOR + k, count));
    }
  }
  return group_scan(own, scratch, warps);
}

// The running value of a row, and an output from it.
#define FIRST_OWN first_own(combine(base, combine(scan.warps, scan.lanes)))
#define OUTPUT output(base, combine(scan.warps, combine(scan.lanes, own)), own)

// Scans an open tile from `base` and stores it. Tells whether this work-item's row overflowed.
bool finish_tile(global RESULT* results, uint inputs, uint outputs, local BITS* rows, ACC base,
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
        own = combine(own, term(x, v * VALUES_PER_VECTOR + part * RESULTS_PER_VECTOR + k, inputs));
        const RESULT after = OUTPUT;
        overflow |= overflows(before, x, after);
        out.results[k] = inclusive ? after : before;
        before = after;
      }
      own_results(rows)[v * (RESULT_BYTES / VALUE_BYTES) + part] = out.bits;
    }
  }
  store_tile(results, rows, outputs);
  return overflow;
}

#define fold_tile(values, count) open_tile(values, count, rows, scratch, warps).total
#define scan_tile(values, results, inputs, outputs, base, inclusive, streaming) \
  finish_tile(results, inputs, outputs, rows, base,                             \
              open_tile(values, inputs, rows, scratch, warps), inclusive)

// The host defines SUMS_PER_ITEM, which is odd.
#define SUMS_PER_ROUND (GROUP_SIZE * SUMS_PER_ITEM)
#define SUMS_STORAGE local ACC staged[SUMS_PER_ROUND], scratch[GROUP_SIZE], warps[WARPS]
#define scan_totals(sums, tiles, base) scan_staged(sums, tiles, base, staged, scratch, warps)

ACC scan_staged(global void* sums, ulong tiles, ACC base, local ACC* staged, local ACC* scratch,
                local ACC* warps) {
  for (ulong first = 0; first < tiles; first += SUMS_PER_ROUND) {
    const uint count = (uint)min(tiles - first, (ulong)SUMS_PER_ROUND);
    UNROLL_ON_PTX for (uint step = 0; step < SUMS_PER_ITEM; step++) {
      const uint k = step * GROUP_SIZE + item_id();
      staged[k] = k < count ? load_partial(sums, first + k) : IDENTITY;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
#if ROUNDED_SUM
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
#if ROUNDED_SUM
    base = before;
#else
    base = combine(base, scan.total);
#endif
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint k = item_id(); k < count; k += GROUP_SIZE) store_partial(sums, first + k, staged[k]);
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  return base;
}
