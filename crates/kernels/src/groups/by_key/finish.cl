// Turns the table's slots into results. A float sum is the exact one, rounded once.
//
// The host defines SUM and MEAN, the types of those results, and REAL.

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

INLINE_ON_PTX Size size_of_sum(const Table* table, uint slot) {
  global const long* cells = table->cells + slot;
  long carry = 0;
  for (uint plane = 0; plane < table->planes; plane++)
    next_digit(cells[(ulong)plane * table->slots], &carry);
  Size size = {0, 0, carry < 0};
  // The highest digit that is not 0, and the two below it.
  uint3 latest = 0, highest = 0;
  uint is_inexact = 0, dropped = 0, negating = 1;
  carry = 0;
  for (uint plane = 0; plane < table->planes + 1; plane++) {
    uint digit = next_digit(plane < table->planes ? cells[(ulong)plane * table->slots] : 0, &carry);
    if (size.is_negative) digit = ~digit + negating, negating &= digit == 0;
    dropped |= latest.z, latest = (uint3)(digit, latest.xy);
    if (digit != 0) highest = latest, is_inexact = dropped, size.exponent = 32 * (int)plane - 32;
  }
  if (highest.x == 0) return size;
  const uint zeros = clz(highest.x);
  const ulong rest = (ulong)highest.z << zeros;
  size.leading =
      upsample(highest.x, highest.y) << zeros | rest >> 32 | (((uint)rest | is_inexact) != 0);
  size.exponent -= zeros;
  return size;
}

// Writes the results that are wanted, and tells whether the sum fits.
INLINE bool finish_sum(const Table* table, uint slot, global SUM* sum, global MEAN* mean) {
  const Size size = size_of_sum(table, slot);
  const int exponent =
      size.exponent + (FLOAT_KEYS_value ? table->origin - LAST_EXPONENT / 2 - FRACTION_BITS : 0);
#if COUNTS
  const REAL mean_size = ldexp((REAL)size.leading / table->counts[slot], exponent);
  MEAN average = size.is_negative ? -mean_size : mean_size;
#else
  MEAN average = 0;
#endif
#if FLOAT_KEYS_value
  SUM total = ldexp(PASTE(PASTE(convert_, SUM), _rte)(size.leading), exponent);
  total = size.is_negative ? -total : total;
  const uint infinities = table->marks[slot] & ~IS_PRESENT;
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
  if (sum) *sum = total;
  if (mean) *mean = average;
  return fits || !sum;
}

// A result that is not wanted is a null pointer. The status gets the complement of the first group
// whose sum does not fit.
GROUP_KERNEL void finish_groups(ARRAY(memory), ulong8 layout, ARRAY(slots), global void* sums,
                                global void* counts, global void* means, global void* leasts,
                                global void* greatests, global uint* status) {
  const Table table = open_table((global void*)start_of(uchar, memory), layout);
  const ulong first = group_id() * FINISHED, end = min(first + FINISHED, len_of(uint, slots));
  for (ulong group = first + item_id(); group < end; group += GROUP_SIZE) {
    const uint slot = start_of(uint, slots)[group];
#if SUMS
    if (!finish_sum(&table, slot, sums ? (global SUM*)sums + group : 0,
                    means ? (global MEAN*)means + group : 0)) {
      atomic_max(status, ~(uint)group);
    }
#endif
    if (counts) ((global ulong*)counts)[group] = table.counts[slot];
    if (LEASTS)
      ((global KEY_value*)leasts)[group] = bits_with_key_value(order_of_least(table.leasts[slot]));
    if (GREATESTS)
      ((global KEY_value*)greatests)[group] = bits_with_key_value(table.greatests[slot]);
  }
}
