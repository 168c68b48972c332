// The dot for short lines on GPUs. The host defines NARROW_VECTORS: the 16-byte vectors that a
// work-item loads.

#define PER_VECTOR (16 / (uint)sizeof(REAL))
#define NARROW_LEN (NARROW_VECTORS * PER_VECTOR)

// A group brings whole lines into local memory as one run of vectors, whatever their length. Then
// `lanes` work-items, each in another warp, sum at most NARROW_LEN elements of a line apiece.
GROUP_KERNEL void dot_narrow(PARAMETERS) {
  local uint4 staged[GROUP_SIZE * NARROW_VECTORS];
  local REAL factors[GROUP_SIZE], sums[GROUP_SIZE];
  local REAL* entries = (local REAL*)staged;
  const uint shift = clz(lanes) - clz((uint)GROUP_SIZE), lines = 1 << shift, width = inner;
  TAKE_VECTORS(vectors > 1);
  const ulong first = group << shift;
  const uint count = min(outer - first, (ulong)lines), len = count * width;
  global const REAL* restrict run = matrix + first * width;

  uint4 loaded[NARROW_VECTORS];
  UNROLL for (uint step = 0; step < NARROW_VECTORS; step++) {
    const uint vector = step * GROUP_SIZE + item_id();
    loaded[step] = 0;
    if (vector < len / PER_VECTOR) loaded[step] = load_once((global const uint4*)run + vector);
  }
  REAL factor = item_id() < width ? x[first_vector * inner + item_id()] : 0;
  UNROLL for (uint step = 0; step < NARROW_VECTORS; step++) {
    const uint vector = step * GROUP_SIZE + item_id();
    if (vector < len / PER_VECTOR) staged[vector] = loaded[step];
  }
  if (item_id() < len % PER_VECTOR) entries[len - 1 - item_id()] = run[len - 1 - item_id()];

  // Lines of even length start at different places, so that neighbours meet different banks.
  const uint line = item_id() & (lines - 1), lane = item_id() >> shift;
  const uint share = (width + lanes - 1) >> (31 - clz(lanes)), begin = lane * share;
  const uint terms = line < count ? min(share, sub_sat(width, begin)) : 0;
  const uint first_term = terms == 0 ? 0 : (begin + (width % 2 == 0 ? line % 32 : 0)) % width;
  for (uint vector = first_vector; vector < end_vector; vector++) {
    factors[item_id()] = factor;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (vector + 1 < end_vector && item_id() < width) factor = x[(vector + 1) * inner + item_id()];
    REAL sum = 0;
    _Pragma("unroll 4") for (uint term = 0, k = first_term; term < terms; term++) {
      sum = fma(entries[line * width + k], factors[k], sum);
      k = k + 1 == width ? 0 : k + 1;
    }
    sums[item_id()] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item_id() < count) {
      for (uint other = 1; other < lanes; other++) sum += sums[other * lines + line];
      STORE(true, 0, vector, first + line, sum);
    }
  }
}
