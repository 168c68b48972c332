// What the matrix-vector kernels of both shapes share. The host defines REAL.
//
// A matrix is `outer` lines of `inner` consecutive elements. A "dot" kernel multiplies each line by
// x; a "blend" kernel adds the lines up, weighted by x. Either may cut what it sums over into parts
// of `part_len`, and then writes a line of results for each part. A second blend adds those up, or
// the work-group that ends last; see parts.cl.

#define PARAMETERS                                                                             \
  global const REAL *restrict matrix, global const REAL *restrict x, global const REAL *old_y, \
      global REAL *y, ulong outer, ulong inner, ulong part_len, uint lanes, uint weighted,     \
      REAL alpha, REAL beta, global uint *status, uint parts_to_add, global void *memory

// Adds a short sum to a long one, and keeps what that rounds away (Knuth's two-sum). So the error
// does not grow with the length.
#define ACCUMULATE(type, high, low, addend)       \
  {                                               \
    const type term = addend, sum = high + term;  \
    const type part = sum - high;                 \
    low += (high - (sum - part)) + (term - part); \
    high = sum;                                   \
  }

// After an infinity the low part is a NaN that means nothing.
#define TOTAL(high, low) (isfinite(low) ? high + low : high)

// Whether the entries and factors in the sum for one result are all finite. Only results that are
// not finite come here. Inlined, this changes the kernels' registers, and NVIDIA's take 40% longer.
__attribute__((noinline)) bool has_finite_terms(global const REAL* matrix, global const REAL* x,
                                                ulong outer, ulong inner, ulong part_len,
                                                uint weighted, bool is_dot, ulong part,
                                                ulong index) {
  const ulong start = part * part_len, end = min(start + part_len, is_dot ? inner : outer);
  global const REAL* entries = matrix + (is_dot ? index * inner : index);
  bool is_finite = true;
  for (ulong k = start; k < end && is_finite; k++) {
    is_finite = isfinite(entries[is_dot ? k : k * inner]) && (!weighted || isfinite(x[k]));
  }
  return is_finite;
}

// Writes the result at `index` of a part, and fails the request if finite input made it infinite or
// a NaN. As in BLAS, a factor of 0 leaves out its term, even a NaN. `y` and `old_y` may be one
// buffer.
#define STORE(is_dot, part, index, sum)                                                         \
  {                                                                                             \
    const ulong at = (part) * (is_dot ? outer : inner) + (index);                               \
    const REAL old = beta == 0 ? 0 : old_y[at];                                                 \
    const REAL result = (alpha == 0 ? 0 : alpha * (sum)) + (beta == 0 ? 0 : beta * old);        \
    y[at] = result;                                                                             \
    if (!isfinite(result) && isfinite(alpha) && isfinite(beta) && isfinite(old) &&              \
        (alpha == 0 ||                                                                          \
         has_finite_terms(matrix, x, outer, inner, part_len, weighted, is_dot, part, index))) { \
      atomic_or(status, 1);                                                                     \
    }                                                                                           \
  }
