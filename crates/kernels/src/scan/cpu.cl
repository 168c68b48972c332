// The scan's kernels for CPUs: a work-item a tile. Integers go eight at a time; floats go one by
// one, which is the order that their promises need.
//
// The host defines TILE_LEN, and CACHE_BYTES: results larger than that go past the cache.
// The last value of an exclusive scan is in no output, so it is not read and cannot overflow.

#define ACC8 PASTE(ACC, 8)
#define RESULT8 PASTE(RESULT, 8)
#define LOAD8(values) PASTE(convert_, ACC8)(vload8(0, values))

// A store that does not first read the memory it replaces. `to` is aligned to the vector.
void stream8(RESULT8 vector, global RESULT* to) {
#ifdef __clang__
  __builtin_nontemporal_store(vector, (global RESULT8*)to);
#else
  vstore8(vector, 0, to);
#endif
}

// Scans `inputs` values from `base` into as many results, or one more. Tells whether any
// overflowed.
bool scan_run(global const VALUE* values, global RESULT* results, uint inputs, uint outputs,
              ACC base, bool inclusive, bool streaming) {
  bool overflow = false;
  uint i = 0;

#if !FLOATING
  const ACC8 identity = IDENTITY, lane = (ACC8)(0, 1, 2, 3, 4, 5, 6, 7);
  ACC8 carry = base, wraps = 0;
  for (; i + 8 <= inputs; i += 8) {
    const ACC8 x = LOAD8(values + i);
    // Rotating and masking compiles to half the time that shifting the identity in does.
    ACC8 through = COMBINE(lane >= 1 ? x.s70123456 : identity, x);
    through = COMBINE(lane >= 2 ? through.s67012345 : identity, through);
    through = COMBINE(lane >= 4 ? through.s45670123 : identity, through);
    const ACC8 after = COMBINE(carry, through);
#if OP_SUM
    const ACC8 before = after - x;
    wraps |= WRAPS(before, x, after);
#else
    const ACC8 before = (ACC8)(carry.s0, after.lo, after.s456);
#endif
    carry = COMBINE(carry, through.s77777777);
    const RESULT8 out = AS(RESULT8, inclusive ? after : before);
    if (streaming) {
      stream8(out, results + i);
    } else {
      vstore8(out, 0, results + i);
    }
  }
  overflow = any(PASTE(convert_, long8)(wraps) << (64 - 8 * ACC_BYTES));
  base = carry.s0;
#endif

  ACC own = IDENTITY;
  RESULT before = to_result(base);
  for (; i < inputs; i++) {
    const VALUE x = values[i];
    own = combine(own, to_acc(x));
    const RESULT after = to_result(combine(base, own));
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

ACC sum_run(global const VALUE* values, uint count) {
  ACC total = IDENTITY;
  for (uint i = 0; i < count; i++) total = combine(total, to_acc(values[i]));
  return total;
}

// Phase 1: the total of each tile.
CHUNK_KERNEL void sum_tiles(global const VALUE* values, global ulong* sums, ulong len) {
  const ulong tile = get_global_id(0);
  sums[tile] = to_bits(sum_run(values + tile * TILE_LEN, len_of_tile(tile, len)));
}

// Each total becomes the fold of `before` and the totals before it. Gives the fold of all.
ACC scan_totals(global ulong* sums, ulong tiles, ACC before) {
  for (ulong tile = 0; tile < tiles; tile++) {
    const ACC total = from_bits(sums[tile]);
    sums[tile] = to_bits(before);
    before = combine(before, total);
  }
  return before;
}

// Phase 2, one work-item.
CHUNK_KERNEL void scan_sums(global ulong* sums, ulong tiles, RESULT start) {
  scan_totals(sums, tiles, to_acc(start));
}

// Phase 2 for a chunk of a longer scan, which takes up and hands on `carry`.
CHUNK_KERNEL void carry_sums(global ulong* sums, global ulong* carry, ulong tiles, RESULT start,
                             uint is_first) {
  *carry = to_bits(scan_totals(sums, tiles, is_first ? to_acc(start) : from_bits(*carry)));
}

// Phase 3: each tile from its base. The last tile goes first, being likeliest still in the cache.
CHUNK_KERNEL void scan_tiles(global const VALUE* values, global const ulong* bases,
                             global RESULT* results, ulong len, ulong inputs, uint inclusive,
                             uint checked, global uint* status) {
  const ulong tile = (len - 1) / TILE_LEN - get_global_id(0), first = tile * TILE_LEN;
  const bool streaming = len * RESULT_BYTES > CACHE_BYTES && (global void*)values != results;
  const bool overflow =
      scan_run(values + first, results + first, len_of_tile(tile, inputs), len_of_tile(tile, len),
               from_bits(bases[tile]), inclusive, streaming);
  if (overflow && checked) atomic_or(status, 1);
}

// The whole scan of at most one tile.
CHUNK_KERNEL void scan_short(global const VALUE* values, RESULT start, global RESULT* results,
                             ulong len, uint inclusive, uint checked, global uint* status) {
  const bool overflow =
      scan_run(values, results, len - !inclusive, len, to_acc(start), inclusive, false);
  if (overflow && checked) atomic_or(status, 1);
}

// Many such scans, each with the bits that it would have alone; see batch.rs.
CHUNK_KERNEL void scan_each(global const VALUE* values, global RESULT* results, RESULT start,
                            uint inclusive) {
  const uint2 place = ((global const uint2*)values)[get_global_id(0)];
  const bool overflow =
      scan_run(values + place.x, results + place.x, sub_sat(place.y, (uint)!inclusive), place.y,
               to_acc(start), inclusive, false);
  results[get_global_id(0)] = overflow;
}
