// What a GPU does with a tile of a scan: a work-group a tile, a work-item a row. See kernels.cl.

#define TILE_STORAGE             \
  local BITS rows[TILE_VECTORS]; \
  local ACC scratch[GROUP_SIZE], warps[WARPS]

// What value `k` of this work-item's row adds to a fold, in a tile of `count` values.
#if HAS_IDENTITY
#define term(x, k, count) to_acc(x)
#else
#define term(x, k, count) \
  ((count) == TILE_LEN || item_id() * ROW_LEN + (k) < (count) ? to_acc(x) : IDENTITY)
#endif

// Whether a tile of `count` values takes a copy of a row's code that has no tests for its end.
#define has_own_code(count) (PTX && !HAS_IDENTITY && !LOOSE_ELEMENTS && (count) == TILE_LEN)

INLINE_ON_PTX ACC fold_row(uint count, local BITS* rows) {
  ACC own = IDENTITY;
  UNROLL_ON_PTX for (uint v = 0; v < VALUE_VECTORS; v++) {
    const Vector in = {own_values(rows)[v]};
    UNROLL for (uint k = 0; k < VALUES_PER_VECTOR; k++) {
      own = combine(own, term(in.values[k], v * VALUES_PER_VECTOR + k, count));
    }
  }
  return own;
}

// Loads a tile and scans the totals of its rows.
INLINE_ON_PTX GroupScan open_tile(global const STORED* values, uint count, local BITS* rows,
                                  local ACC* scratch, local ACC* warps) {
  load_tile(rows, values, count);
  const ACC own = has_own_code(count) ? fold_row(TILE_LEN, rows) : fold_row(count, rows);
  return group_scan(own, scratch, warps);
}

// The running value of a row, and an output from it.
#define FIRST_OWN first_own(combine(base, combine(scan.warps, scan.lanes)))
#define OUTPUT output(base, combine(scan.warps, combine(scan.lanes, own)), own)

// Turns this work-item's row into its results, and tells whether they overflowed.
INLINE_ON_PTX bool scan_row(uint inputs, local BITS* rows, ACC base, GroupScan scan,
                            bool inclusive) {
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
  return overflow;
}

// Scans an open tile from `base` and stores it. Tells whether this work-item's row overflowed.
INLINE_ON_PTX bool finish_tile(global RESULT* results, uint inputs, uint outputs, local BITS* rows,
                               ACC base, GroupScan scan, bool inclusive) {
  uint overflow = has_own_code(inputs) ? scan_row(TILE_LEN, rows, base, scan, inclusive)
                                       : scan_row(inputs, rows, base, scan, inclusive);
  COMPUTE_NOW(overflow);
  store_tile(results, rows, outputs);
  return overflow;
}

#define fold_tile(values, count) open_tile(values, count, rows, scratch, warps).total
#define scan_tile(values, results, inputs, outputs, base, inclusive, streaming) \
  finish_tile(results, inputs, outputs, rows, base,                             \
              open_tile(values, inputs, rows, scratch, warps), inclusive)
