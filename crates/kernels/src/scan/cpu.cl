// What a CPU does with a tile of a scan: a work-item a tile. See kernels.cl. Integers go eight at a
// time, and all else one by one. The host defines TILE_LEN.

#define TILE_STORAGE
#define SUMS_STORAGE

#define IN_EIGHTS (EXACT || (ANY_EQUAL && !OP_SUM))

#if IN_EIGHTS
#define ACC8 PASTE(ACC, 8)
#define RESULT8 PASTE(RESULT, 8)

// The results through each of eight values. `carry` holds the last result so far in every lane, and
// `before` gets the results before each value. The top bits of `wraps` tell of an overflow.
INLINE ACC8 scan_eight(ACC8 x, ACC8* carry, ACC8* before, ACC8* wraps) {
  const ACC8 identity = IDENTITY, lane = (ACC8)(0, 1, 2, 3, 4, 5, 6, 7);
  // Rotating and masking compiles to half the time that shifting the identity in does.
  ACC8 through = COMBINE8(lane >= 1 ? x.s70123456 : identity, x);
  through = COMBINE8(lane >= 2 ? through.s67012345 : identity, through);
  through = COMBINE8(lane >= 4 ? through.s45670123 : identity, through);
  const ACC8 after = COMBINE8(*carry, through);
#if OP_SUM
  *before = after - x;
  *wraps |= WRAPS(*before, x, after);
#else
  *before = (ACC8)((*carry).s0, after.lo, after.s456);
#endif
  *carry = COMBINE8(*carry, through.s77777777);
  return after;
}

#define has_wrapped(wraps) any(PASTE(convert_, long8)(wraps) << (64 - 8 * ACC_BYTES))
#endif

// Results that are `streaming` go past the cache.
bool scan_tile(global const STORED* values, global RESULT* results, uint inputs, uint outputs,
               ACC base, bool inclusive, bool streaming) {
  bool overflow = false;
  uint i = 0;

#if EXACT
  ACC8 carry = base, wraps = 0;
  for (; i + 8 <= inputs; i += 8) {
    ACC8 before;
    const ACC8 x = PASTE(convert_, ACC8)(load_values(8, values + i));
    const ACC8 after = scan_eight(x, &carry, &before, &wraps);
    const RESULT8 out = AS(RESULT8, inclusive ? after : before);
    if (streaming) {
      stream8(RESULT, out, results + i);
    } else {
      vstore8(out, 0, results + i);
    }
  }
  overflow = has_wrapped(wraps);
  base = carry.s0;
#endif

  ACC own = first_own(base);
  RESULT before = to_result(base);
  for (; i < inputs; i++) {
    const VALUE x = load_value(values + i);
    own = combine(own, to_acc(x));
    const RESULT after = output(base, own, own);
#if FLOATING
    if (!isfinite(after))
#endif
      overflow |= overflows(before, x, after);
    results[i] = inclusive ? after : before;
    before = after;
  }
  if (inputs < outputs) results[inputs] = before;
  return overflow;
}

ACC fold_tile(global const STORED* values, uint count) {
  ACC total = IDENTITY;
  for (uint i = 0; i < count; i++) total = combine(total, to_acc(load_value(values + i)));
  return total;
}

ACC scan_totals(global void* sums, ulong tiles, ACC before) {
  for (ulong tile = 0; tile < tiles; tile++) {
    const ACC total = load_partial(sums, tile);
    store_partial(sums, tile, before);
    before = combine(before, total);
  }
  return before;
}
