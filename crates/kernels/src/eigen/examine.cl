// Checks a symmetric tridiagonal matrix, and finds the scales for the Sturm counts of count.cl.
// Every work-group does this for itself, which costs far less than one round of its counts.

// The ilogb of a magnitude, or 0 for 0.
int exponent_of(REAL x) { return x > 0 ? ilogb(fmin(x, REAL_MAX)) : 0; }

// The whole group calls this. If there is a `status`, it gets the first entry that is not finite.
INLINE_ON_PTX void examine(Facts* facts, global const REAL* diagonal,
                           global const REAL* off_diagonal, uint order, global uint* status,
                           local REAL2* scratch) {
  REAL2 largest = 0;
  PARTLY_UNROLL_ON_PTX for (uint i = item_id(); i < order; i += GROUP_SIZE) {
    const REAL2 entries = fabs((REAL2)(diagonal[i], i + 1 < order ? off_diagonal[i] : 0));
    largest = fmax(largest, isnan(entries) ? (REAL2)INFINITY : entries);
  }
  for (uint i = item_id(); status && any(isinf(largest)) && i < order; i += GROUP_SIZE) {
    const bool is_finite = isfinite(diagonal[i]);
    if (is_finite && (i + 1 == order || isfinite(off_diagonal[i]))) continue;
    atomic_max(status, ~(2 * i + is_finite));
    break;
  }
  scratch[item_id()] = largest;
  for (uint apart = GROUP_SIZE / 2; apart > 0; apart /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item_id() < apart)
      scratch[item_id()] = fmax(scratch[item_id()], scratch[item_id() + apart]);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  largest = scratch[0];
  // A row has three entries.
  *facts = (Facts){exponent_of(fmax(largest.x, largest.y)) + 3,
                   clamp(exponent_of(largest.y), 0, BIAS - 1), any(isinf(largest))};
}
