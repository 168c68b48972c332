// Eigenvalues of a symmetric tridiagonal matrix, by Sturm counts. The host defines REAL and BITS,
// its unsigned counterpart; FRACTION_BITS, of REAL; and WIDTH, the points that a work-item tests at
// once, with SUFFIX for their vector types.
//
// The matrix is scaled by a power of two so that its Gerschgorin discs lie in (-1, 1), and searched
// on the grid of multiples of GRID there. So the number of rounds is fixed, the results ascend, and
// an eigenvalue that lies on the grid comes out exact.

#define REALS PASTE(REAL, SUFFIX)
#define REAL2 PASTE(REAL, 2)
#define BITSES PASTE(BITS, SUFFIX)
#define SIGN_SHIFT (8 * sizeof(REAL) - 1)
#define GRID_BITS (FRACTION_BITS + 2)
#define GRID ldexp((REAL)2, -GRID_BITS)

// Counts come from the leading minors, with no division. Squared off-diagonal entries are raised to
// LEAST_SQUARE, which moves no eigenvalue by more than an eighth of GRID. A pair of minors can then
// shrink only so fast that rescaling it every STRIDE steps keeps it clear of underflow.
#define LEAST_SQUARE ldexp((REAL)1, -2 * FRACTION_BITS - 10)
#if FRACTION_BITS == 52
#define STRIDE 8
#define RESCALED (0x7feul << 52)
#else
#define STRIDE 2
#define RESCALED ((0xfeu + 16) << 23)
#endif

// What `prepare` finds, as places in its `facts`.
enum { LEAST, GREATEST, EXPONENT, IS_VALID };

REAL group_max(REAL own, local REAL* scratch) {
  scratch[item_id()] = own;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint k = 0; k < GROUP_SIZE; k++) own = fmax(own, scratch[k]);
  barrier(CLK_LOCAL_MEM_FENCE);
  return own;
}

// One work-group checks the matrix, bounds it, and writes each scaled diagonal entry with the
// square of the entry to its left.
GROUP_KERNEL void prepare(global const REAL* diagonal, global const REAL* off_diagonal,
                          global REAL2* rows, global REAL* facts, uint order, global uint* status) {
  local REAL scratch[GROUP_SIZE];
  REAL largest = 0;
  for (uint i = item_id(); i < order; i += GROUP_SIZE) {
    const REAL d = diagonal[i], e = i + 1 < order ? off_diagonal[i] : 0;
    largest = fmax(largest, fmax(fabs(d), fabs(e)));
    if (!isfinite(d) || !isfinite(e)) {
      atomic_max(status, ~(2 * i + (isfinite(d) ? 1 : 0)));
      largest = INFINITY;
    }
  }
  largest = group_max(largest, scratch);
  const int rough = largest > 0 && isfinite(largest) ? ilogb(largest) : 0;

  REAL below = -INFINITY, above = -INFINITY;
  for (uint i = item_id(); i < order; i += GROUP_SIZE) {
    const REAL d = ldexp(diagonal[i], -rough);
    const REAL radius = (i > 0 ? fabs(ldexp(off_diagonal[i - 1], -rough)) : 0) +
                        (i + 1 < order ? fabs(ldexp(off_diagonal[i], -rough)) : 0);
    below = fmax(below, radius - d);
    above = fmax(above, d + radius);
  }
  below = group_max(below, scratch);
  above = group_max(above, scratch);
  const REAL reach = fmax(below, above);
  const int fine = reach > 0 && isfinite(reach) ? ilogb(reach) + 1 : 0, exponent = rough + fine;

  for (uint i = item_id(); i < order; i += GROUP_SIZE) {
    const REAL e = i > 0 ? ldexp(off_diagonal[i - 1], -exponent) : 0;
    rows[i] = (REAL2)(ldexp(diagonal[i], -exponent), fmax(e * e, LEAST_SQUARE));
  }
  if (item_id() == 0) {
    facts[LEAST] = 0 - ldexp(below, -fine);
    facts[GREATEST] = ldexp(above, -fine);
    facts[EXPONENT] = exponent;
    facts[IS_VALID] = isfinite(largest) ? 1 : 0;
  }
}

// How many eigenvalues lie below x, or below half a step of the grid above it.
__attribute__((always_inline)) BITSES count_below(global const REAL2* restrict rows, uint order,
                                                  REALS x, bool half_above) {
  REALS minor = 1, before = 0;
  BITSES count = 0;
#define STEP(row)                                                          \
  {                                                                        \
    const REALS shifted = half_above ? (row.x - x) - GRID / 2 : row.x - x; \
    const REALS next = fma(shifted, minor, -row.y * before);               \
    count += (AS(BITSES, next) ^ AS(BITSES, minor)) >> SIGN_SHIFT;         \
    before = minor;                                                        \
    minor = next;                                                          \
  }
  uint i = 0;
  for (; i + STRIDE <= order; i += STRIDE) {
    UNROLL for (uint k = 0; k < STRIDE; k++) STEP(rows[i + k]);
    const BITS mask = AS(BITS, (REAL)INFINITY);
    const REALS factor =
        AS(REALS, RESCALED - max(AS(BITSES, minor) & mask, AS(BITSES, before) & mask));
    minor *= factor;
    before *= factor;
  }
  for (; i < order; i++) STEP(rows[i]);
  return count;
}

typedef union {
  BITSES all;
  BITS each[WIDTH];
} Counts;

typedef union {
  REALS all;
  REAL each[WIDTH];
} Points;

// Two work-items count the results that would be at most each of two limits.
CHUNK_KERNEL void count_through(global const REAL2* rows, global const REAL* facts, REAL2 limits,
                                global uint* counts, uint order) {
  const REAL limit = get_global_id(0) == 0 ? limits.x : limits.y;
  const REAL scaled = ldexp(limit, -(int)facts[EXPONENT]);
  // A negative limit can underflow to 0 in the scaling.
  const REAL on_grid =
      fmin(floor(clamp(scaled, (REAL)-1, (REAL)1) / GRID), (REAL)(limit < 0 ? -1 : INFINITY)) *
      GRID;
  const Counts found = {count_below(rows, order, (REALS)on_grid, true)};
  counts[get_global_id(0)] = scaled < facts[LEAST]       ? 0
                             : scaled >= facts[GREATEST] ? order
                                                         : found.each[0];
}

// Eigenvalues `first` to `first + count`. On a GPU `lanes` work-items cut one eigenvalue's interval
// into as many pieces each round, or one work-item halves it. On a CPU a work-item halves WIDTH.
GROUP_KERNEL void multisect(global const REAL2* restrict rows, global const REAL* restrict facts,
                            global REAL* eigenvalues, uint order, uint first, uint count,
                            uint lanes, REAL tolerance, REAL2 limits, global uint* status) {
  local uint scratch[GROUP_SIZE];
  const uint lane = item_id() & (lanes - 1), place = get_global_id(0) / lanes * WIDTH;
  const int exponent = facts[EXPONENT];
  if (facts[IS_VALID] == 0) order = 0;
  Counts index;
  for (uint k = 0; k < WIDTH; k++) index.each[k] = first + place + k;

  // The last interval is 2^-bits of (-1, 1).
  const REAL allowed = clamp(ldexp(tolerance, -exponent), GRID, (REAL)2);
  const uint bits = 1 - ilogb(allowed), bits_per_round = max(31 - clz(lanes), 1u);
  REALS low = -1;
  for (uint done = 0; done < bits; done += bits_per_round) {
    const uint now = min(bits_per_round, bits - done);
    const REAL piece = ldexp((REAL)2, -(int)(done + now));
    const BITSES below = count_below(rows, order, low + piece * (lane + 1), false);
#if WIDTH == 1
    low += piece * sum_lanes(lane + 1 < 1u << now && below <= index.all, lanes, scratch);
#else
    low = below <= index.all ? low + piece : low;
#endif
  }
  Points found = {low + ldexp((REAL)1, -(int)bits)};
  if (bits == GRID_BITS)
    found.all = count_below(rows, order, low, true) <= index.all ? low + GRID : low;

  for (uint k = 0; k < WIDTH; k++) {
    if (lane > 0 || place + k >= count) continue;
    const REAL value = ldexp(fmin(fmax(found.each[k], facts[LEAST]), facts[GREATEST]), exponent);
    if (order > 0 && isinf(value)) atomic_or(status, 1);
    // A coarse result must still lie in the range of values that was asked for.
    eigenvalues[place + k] = fmin(fmax(value, nextafter(limits.x, limits.y)), limits.y);
  }
}
