// Checks a symmetric tridiagonal matrix, and scales it for the Sturm counts of count.cl.

// The ilogb of the group's largest value, or 0 if all are 0.
int largest_exponent(REAL own, local REAL* scratch) {
  scratch[item_id()] = own;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint k = 0; k < GROUP_SIZE; k++) own = fmax(own, scratch[k]);
  barrier(CLK_LOCAL_MEM_FENCE);
  return own > 0 ? ilogb(fmin(own, REAL_MAX)) : 0;
}

// One work-group writes each scaled diagonal entry with the square of the entry to its left.
GROUP_KERNEL void prepare(global const REAL* diagonal, global const REAL* off_diagonal,
                          global REAL2* rows, global int* facts, uint order, global uint* status) {
  local REAL scratch[GROUP_SIZE];
  REAL largest = 0, largest_off = 0, invalid = 0;
  for (uint i = item_id(); i < order; i += GROUP_SIZE) {
    const REAL d = fabs(diagonal[i]), e = i + 1 < order ? fabs(off_diagonal[i]) : 0;
    largest = d > largest ? d : largest;
    largest_off = e > largest_off ? e : largest_off;
    if (!(d <= REAL_MAX && e <= REAL_MAX)) {
      if (invalid == 0) atomic_max(status, ~(2 * i + (d <= REAL_MAX ? 1 : 0)));
      invalid = 2;
    }
  }
  // A row has three entries, so no eigenvalue reaches 2^exponent.
  const int exponent = largest_exponent(fmax(largest, largest_off), scratch) + 3;
  const int off_exponent = largest_exponent(largest_off, scratch);
  const int is_invalid = largest_exponent(invalid, scratch);

  for (uint i = item_id(); i < order; i += GROUP_SIZE) {
    const REAL e = i > 0 ? scaled(off_diagonal[i - 1], -exponent) : 0;
    rows[i] = (REAL2)(scaled(diagonal[i], -exponent), e * e > LEAST_SQUARE ? e * e : LEAST_SQUARE);
  }
  if (item_id() == 0) {
    facts[EXPONENT] = exponent;
    facts[OFF_EXPONENT] = clamp(off_exponent, 0, BIAS - 1);
    facts[IS_INVALID] = is_invalid;
  }
}
