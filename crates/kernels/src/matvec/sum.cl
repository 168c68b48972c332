// What the matrix-vector kernels of both shapes share. The host defines REAL.
//
// A matrix is `outer` lines of `inner` consecutive elements. A "dot" kernel multiplies each line by
// x; a "blend" kernel adds the lines up, weighted by x. Either may cut what it sums over into parts
// of `part_len`, and then writes a line of results for each part, which a second blend adds up.

#define PARAMETERS                                                                             \
  global const REAL *restrict matrix, global const REAL *restrict x, global const REAL *old_y, \
      global REAL *y, ulong outer, ulong inner, ulong part_len, uint lanes, uint weighted,     \
      REAL alpha, REAL beta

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

// As in BLAS, a factor of 0 leaves out its term, even a NaN. `y` and `old_y` may be one buffer.
#define STORE(place, sum) \
  y[place] = (alpha == 0 ? 0 : alpha * (sum)) + (beta == 0 ? 0 : beta * old_y[place])
