// A scan down each column: the total of each strip, the scan of those, and the scan of each strip
// from its base. A strip's last output has the very bits that the next one starts from, as in
// group_scan.cl.

#if IS_HALF
#define widened(x) half_to_float(x)
#else
#define widened(x) ((VALUE)as_number(x))
#endif

GROUP_KERNEL void total_strips(ARRAY(input), global void* totals, ulong8 sizes) {
  OPEN_STRIP;
  ACC own[SPAN];
  for (uint k = 0; k < span; k++) own[k] = IDENTITY;
  EACH_ELEMENT(STORED, start_of(STORED, input), first_row, end_row,
               own[k] = combine(own[k], to_acc(widened(element))))
  for (uint k = 0; k < span; k++) ((global ACC*)totals)[strip * columns + column + k] = own[k];
}

GROUP_KERNEL void scan_totals(global void* all_totals, ulong8 sizes, ulong start) {
  OPEN_STRIP;
  if (strip > 0) return;
  global ACC* totals = all_totals;
  ACC own[SPAN];
  for (uint k = 0; k < span; k++) own[k] = from_start(start);
  EACH_ELEMENT(ACC, totals, 0, strips, totals[place] = own[k]; own[k] = combine(own[k], element))
}

// The output for a value. An exclusive scan does not fail for the sum after its last row, which it
// does not show.
INLINE RESULT shown(RESULT before, VALUE x, RESULT after, bool is_last, bool* has_overflowed) {
  if (CHECKED && (INCLUSIVE || !is_last)) *has_overflowed |= overflows(before, x, after);
  return INCLUSIVE ? after : before;
}

INLINE RESULT scan_element(ACC base, ACC* own, VALUE x, bool is_last, bool* has_overflowed) {
  const RESULT before = to_result(combine(base, *own));
  *own = combine(*own, to_acc(x));
  return shown(before, x, to_result(combine(base, *own)), is_last, has_overflowed);
}

// With one strip there are no bases.
GROUP_KERNEL void scan_strips(ARRAY(input), ARRAY(all_bases), global void* all_results,
                              ulong8 sizes, ulong start, global uint* status) {
  OPEN_STRIP;
  global RESULT* results = all_results;
  ACC bases[SPAN], own[SPAN];
  for (uint k = 0; k < span; k++) {
    bases[k] =
        strips == 1 ? from_start(start) : start_of(ACC, all_bases)[strip * columns + column + k];
    own[k] = IDENTITY;
  }
  bool has_overflowed = false;
  EACH_ELEMENT(STORED, start_of(STORED, input), first_row, end_row,
               results[place] = scan_element(bases[k], own + k, widened(element),
                                             row + ahead + 1 == rows, &has_overflowed))
  if (has_overflowed) atomic_or(status, 1);
}
