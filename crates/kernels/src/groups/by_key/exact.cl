// The exact sum of one group, and its results. A float sum is rounded once, so it depends neither
// on the order of the rows nor on the way that they took.
//
// The host defines SUM and MEAN, the types of those results, and REAL.

// Enough for every value, whatever the origin, and for a table's spare planes.
#define MOST_PLANES (PIECES + (FLOAT_KEYS_value ? LAST_EXPONENT / 32 + 4 : 3))

// Only the cells from `low` up to `high` are in use. They stand apart, so that the rest can stay in
// registers.
typedef struct {
 private
  long* cells;
  int low, high;
  uint marks;
  ulong rows;
} Exact;

#define OPEN_EXACT(name)          \
  long name##_cells[MOST_PLANES]; \
  Exact name = {name##_cells, 0, 0, 0, 0}

INLINE void add_to_plane(Exact* sum, int plane, long x) {
  if (x == 0) return;
  if (sum->low == sum->high) sum->low = sum->high = plane;
  ROLLED_ON_PTX while (sum->low > plane) sum->cells[--sum->low] = 0;
  ROLLED_ON_PTX while (sum->high <= plane) sum->cells[sum->high++] = 0;
  sum->cells[plane] += x;
}

// A cell gets about 2^31 at most from each row, so no number of rows that a job takes wraps it.
INLINE void add_row(Exact* sum, const Row* row) {
  long above = 0;
  UNROLL for (uint k = 0; k < PIECES; k++) {
    const long piece = row->pieces[k] + above;
    add_to_plane(sum, row->plane + k, (int)piece);
    above = (piece - (int)piece) >> 32;
  }
  add_to_plane(sum, row->plane + PIECES, above);
  sum->marks |= row->marks;
}

// The size of a sum: its leading 64 bits, of which the last is set if any later one is, times
// 2^exponent.
typedef struct {
  ulong leading;
  int exponent;
  bool is_negative;
} Size;

// The next 32 bits of a sum, from the lowest up. `carry` has what lies above those so far.
INLINE uint next_digit(long cell, long* carry) {
  const long low = (cell & 0xffffffff) + *carry;
  *carry = (cell >> 32) + (low >> 32);
  return (uint)low;
}

INLINE_ON_PTX Size size_of_sum(const Exact* sum) {
  long carry = 0;
  ROLLED_ON_PTX for (int plane = sum->low; plane < sum->high; plane++)
      next_digit(sum->cells[plane], &carry);
  Size size = {0, 0, carry < 0};
  // The highest digit that is not 0, and the two below it.
  uint3 latest = 0, highest = 0;
  uint is_inexact = 0, dropped = 0, negating = 1;
  carry = 0;
  ROLLED_ON_PTX for (int plane = sum->low; plane <= sum->high; plane++) {
    uint digit = next_digit(plane < sum->high ? sum->cells[plane] : 0, &carry);
    if (size.is_negative) digit = ~digit + negating, negating &= digit == 0;
    dropped |= latest.z, latest = (uint3)(digit, latest.xy);
    if (digit != 0) highest = latest, is_inexact = dropped, size.exponent = 32 * plane - 32;
  }
  if (highest.x == 0) return size;
  const uint zeros = clz(highest.x);
  const ulong rest = (ulong)highest.z << zeros;
  size.leading =
      upsample(highest.x, highest.y) << zeros | rest >> 32 | (((uint)rest | is_inexact) != 0);
  size.exponent -= zeros;
  return size;
}

// The status gets 1, and in its last two words the complement of the rank of a key whose sum does
// not fit. With LONG_ATOMICS that is the least such key.
void note_overflow(global uint* status, ulong rank) {
  const bool is_first = atomic_or(status, 1) == 0;
#if LONG_ATOMICS
  atom_max((global ulong*)status + 1, ~rank);
#else
  if (is_first) ((global ulong*)status)[1] = ~rank;
#endif
}

typedef struct {
  global SUM* sums;
  global ulong* counts;
  global MEAN* means;
  global uint* status;
} Results;

// Writes a group's results. Those that are not wanted are null pointers.
INLINE void finish_sum(const Exact* sum, int origin, RANK rank, Results results, ulong group) {
  if (results.counts) results.counts[group] = sum->rows;
#if SUMS
  const Size size = size_of_sum(sum);
  const int exponent =
      size.exponent + (FLOAT_KEYS_value ? origin - LAST_EXPONENT / 2 - FRACTION_BITS : 0);
#if COUNTS
  const REAL mean_size = ldexp((REAL)size.leading / sum->rows, exponent);
  MEAN average = size.is_negative ? -mean_size : mean_size;
#else
  MEAN average = 0;
#endif
#if FLOAT_KEYS_value
  SUM total = ldexp(PASTE(PASTE(convert_, SUM), _rte)(size.leading), exponent);
  total = size.is_negative ? -total : total;
  const uint infinities = sum->marks & ~IS_PRESENT;
  const bool fits = infinities || isfinite(total);
  if (infinities) {
    average = total = infinities == HAS_INFINITY         ? INFINITY
                      : infinities == HAS_MINUS_INFINITY ? -INFINITY
                                                         : NAN;
  }
#else
  const ulong whole = size.leading >> -exponent;
  const SUM total = size.is_negative ? -whole : whole;
  const bool fits = exponent <= 0 && (total < 0) == size.is_negative;
#endif
  if (results.sums) results.sums[group] = total;
  if (results.means) results.means[group] = average;
  if (results.sums && !fits) note_overflow(results.status, rank);
#endif
}
