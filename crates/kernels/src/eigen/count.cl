// Sturm counts: how many eigenvalues of a symmetric tridiagonal matrix lie below a point. The host
// defines REAL; BITS and KEY, the unsigned and signed integers of its size; and WIDTH, the points
// that a work-item tests at once, with SUFFIX for their vector types.
//
// A count is exact for a matrix whose entries differ from the given ones by a few ulps each, as
// long as nothing underflows. Two recurrences share the points:
//
// - The leading minors need no division, which makes them several times faster. They work on the
//   squares of the off-diagonal, in a matrix scaled to a norm below 1. Each square is raised to at
//   least LEAST_SQUARE, so a pair of minors shrinks only so fast that rescaling it every STRIDE
//   rows keeps it clear of underflow. That moves an eigenvalue by at most twice the root of
//   LEAST_SQUARE, which is a sixteenth of an ulp at the most for a point of at least 2^-TINY_BITS.
// - The pivots of T - x = LDL' serve the points nearer to 0. They square nothing, and their matrix
//   is scaled down only to an off-diagonal of about 1, so they reach the end of the type's range.

#define REALS PASTE(REAL, SUFFIX)
#define REAL2 PASTE(REAL, 2)
#define BITSES PASTE(BITS, SUFFIX)
#define SIGN_SHIFT (8 * sizeof(REAL) - 1)

#if REAL_BYTES == 8
#define REAL_MAX DBL_MAX
#define FRACTION_BITS 52
#define BIAS 1023
#define LEAST_SQUARE 0x1p-250
#define TINY_BITS 64
#define STRIDE 4
#define RESCALED_EXPONENT 1000
#else
#define REAL_MAX FLT_MAX
#define FRACTION_BITS 23
#define BIAS 127
#define LEAST_SQUARE 0x1p-120f
#define TINY_BITS 32
#define STRIDE 1
#define RESCALED_EXPONENT 120
#endif

// A GPU counts in 32 bits.
#if WIDTH == 1
#define TALLIES uint
#else
#define TALLIES BITSES
#endif

// The rows in a turn of the minors' loop, and those that a work-group holds in local memory.
#define TURN_ROWS (WIDTH == 1 ? 16 : 4)
#define STAGED_ROWS 512

// What `examine` finds of a matrix. No eigenvalue reaches 2^exponent.
typedef struct {
  int exponent, off_exponent, is_invalid, unused;
} Facts;

typedef struct {
  global const REAL *diagonal, *off_diagonal;
  uint order;
  Facts facts;
} Matrix;

typedef union {
  REALS all;
  REAL each[WIDTH];
} Reals;

typedef union {
  BITSES all;
  BITS each[WIDTH];
} Counts;

// The counts at a work-item's points after some rows. A point is `x + beyond`, which can lie
// between two numbers, in the scale of its recurrence.
typedef struct {
  Reals x, beyond;
  Reals minor, before;
  Counts sign_changes;
  Reals pivot;
  Counts negatives, zeros;
  // Which points the pivots serve, and which the minors, as bits.
  uint by_pivots, by_minors;
} Sturm;

// A cheaper ldexp. The whole factor may lie beyond the type's range, so it comes in two.
REAL scaled(REAL x, int exponent) {
  const BITS first = BIAS + exponent / 2, second = BIAS + exponent - exponent / 2;
  return x * AS(REAL, first << FRACTION_BITS) * AS(REAL, second << FRACTION_BITS);
}

void begin_counts(Sturm* sturm) {
  sturm->x.all = sturm->beyond.all = sturm->before.all = 0;
  sturm->minor.all = sturm->pivot.all = 1;
  sturm->sign_changes.all = sturm->negatives.all = sturm->zeros.all = 0;
  sturm->by_pivots = sturm->by_minors = 0;
}

// Sets point `k` to `x`, or with a `direction` of 1 or -1 to halfway from there to the next number.
void set_point(Sturm* sturm, uint k, REAL x, int direction, Facts facts) {
  const bool is_tiny = fabs(scaled(x, -facts.exponent)) < scaled(1, -TINY_BITS);
  const int exponent = is_tiny ? facts.off_exponent : facts.exponent;
  const int ulp_exponent = max((int)(AS(BITS, fabs(x)) >> FRACTION_BITS), 1) - BIAS - FRACTION_BITS;
  sturm->x.each[k] = scaled(x, -exponent);
  if (direction != 0) sturm->beyond.each[k] = ldexp((REAL)direction, ulp_exponent - 1 - exponent);
  sturm->by_pivots |= (uint)is_tiny << k;
  sturm->by_minors |= (uint)!is_tiny << k;
}

__attribute__((always_inline)) void count_by_minors(Sturm* sturm, local const REAL2* rows,
                                                    uint count) {
  const REALS x = sturm->x.all, beyond = sturm->beyond.all;
  REALS minor = sturm->minor.all, before = sturm->before.all;
  TALLIES changes = sturm->sign_changes.all;
#define STEP(entries)                                                             \
  {                                                                               \
    const REALS next = fma((entries.x - x) - beyond, minor, -entries.y * before); \
    changes += (TALLIES)((AS(BITSES, next) ^ AS(BITSES, minor)) >> SIGN_SHIFT);   \
    before = minor;                                                               \
    minor = next;                                                                 \
  }
#define RESCALE                                                                      \
  {                                                                                  \
    const BITS mask = AS(BITS, (REAL)INFINITY);                                      \
    const BITSES larger = max(AS(BITSES, minor) & mask, AS(BITSES, before) & mask);  \
    const REALS factor =                                                             \
        AS(REALS, ((BITS)(2 * BIAS + RESCALED_EXPONENT) << FRACTION_BITS) - larger); \
    minor *= factor;                                                                 \
    before *= factor;                                                                \
  }
  RESCALE;
  uint row = 0;
  for (; row + TURN_ROWS <= count; row += TURN_ROWS) {
    UNROLL for (uint k = 0; k < TURN_ROWS; k++) {
      const REAL2 entries = rows[row + k];
      STEP(entries);
      if (k % STRIDE == STRIDE - 1) RESCALE;
    }
  }
  for (; row < count; row++) {
    STEP(rows[row]);
    RESCALE;
  }
  sturm->minor.all = minor;
  sturm->before.all = before;
  sturm->sign_changes.all = changes;
}

// A zero pivot makes the next one infinite, which counts rightly whatever the zero's sign. Only a
// zero before a zero of the off-diagonal, or at the end, is an eigenvalue.
__attribute__((always_inline)) void count_by_pivots(Sturm* sturm, Matrix matrix, uint row,
                                                    uint end) {
  const REAL scale = ldexp((REAL)1, -matrix.facts.off_exponent);
  const REALS x = sturm->x.all, beyond = sturm->beyond.all;
  REALS pivot = sturm->pivot.all;
  BITSES negatives = sturm->negatives.all, zeros = sturm->zeros.all;
  REAL left = row > 0 ? matrix.off_diagonal[row - 1] * scale : 0;
  for (; row < end; row++) {
    const REAL right = row + 1 < matrix.order ? matrix.off_diagonal[row] * scale : 0;
    const REALS shifted = (matrix.diagonal[row] * scale - x) - beyond;
    pivot = left == 0 ? shifted : fma((REALS)-left, left / pivot, shifted);
    if (right == 0) {
      zeros += pivot == 0 ? (BITSES)1 : (BITSES)0;
      pivot = pivot == 0 ? (REALS)1 : pivot;
    }
    negatives += AS(BITSES, pivot) >> SIGN_SHIFT;
    left = right;
  }
  sturm->pivot.all = pivot;
  sturm->negatives.all = negatives;
  sturm->zeros.all = zeros;
}

// Some scaled diagonal entries, each with the square of the entry to its left.
typedef struct {
  local REAL2* rows;
  uint first, count;
} Staged;

// Takes the counts from `row` up to `end`, which lies beyond it. The whole group calls this.
__attribute__((always_inline)) void count_rows(Sturm* sturm, Matrix matrix, Staged* staged,
                                               uint row, uint end) {
  for (uint first = row; first < end; first += STAGED_ROWS) {
    const uint count = min(end - first, (uint)STAGED_ROWS);
    const uint missing = first == staged->first && count <= staged->count ? 0 : count;
    barrier(CLK_LOCAL_MEM_FENCE);
    PARTLY_UNROLL_ON_PTX for (uint k = item_id(); k < missing; k += GROUP_SIZE) {
      const int exponent = -matrix.facts.exponent;
      const REAL e = first + k > 0 ? scaled(matrix.off_diagonal[first + k - 1], exponent) : 0;
      staged->rows[k] = (REAL2)(scaled(matrix.diagonal[first + k], exponent),
                                e * e > LEAST_SQUARE ? e * e : LEAST_SQUARE);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    staged->first = first, staged->count = count;
    if (sturm->by_minors != 0) count_by_minors(sturm, staged->rows, count);
  }
  if (sturm->by_pivots != 0) count_by_pivots(sturm, matrix, row, end);
}

// After the last row: how many eigenvalues lie below point `k`, and how many below or at it.
uint2 counts_at(const Sturm* sturm, uint k) {
  if (sturm->by_pivots >> k & 1) {
    return (uint2)(sturm->negatives.each[k], sturm->negatives.each[k] + sturm->zeros.each[k]);
  }
  const REAL minor = sturm->minor.each[k], before = sturm->before.each[k];
  const uint changes = sturm->sign_changes.each[k];
  if (minor != 0) return (uint2)(changes, changes);
  const uint below = changes - (uint)((AS(BITS, minor) ^ AS(BITS, before)) >> SIGN_SHIFT);
  return (uint2)(below, below + 1);
}
