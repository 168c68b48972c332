// A statistic of each column: the total of each strip, and then of the strips. The status gets the
// complement of the first column without a result.

INLINE void write_column(global OUTPUT* results, ulong column, Total total, ulong rows,
                         global uint* status) {
  OUTPUT result;
  if (!finish_total(total, rows, &result))
    atomic_max(status, ~(uint)min(column, (ulong)UINT_MAX - 1));
  results[column] = result;
}

// With one strip, this writes the results themselves.
GROUP_KERNEL void total_strips(ARRAY(input), global void* totals, ulong8 sizes,
                               global uint* status) {
  OPEN_STRIP;
  Run runs[SPAN];
  for (uint k = 0; k < span; k++) start_run(runs + k);
  EACH_ELEMENT(INPUT, start_of(INPUT, input), first_row, end_row, take(runs + k, widened(element)))
  for (uint k = 0; k < span; k++) {
    if (strips == 1) {
      write_column(totals, column + k, total_of(runs + k), rows, status);
    } else {
      ((global Total*)totals)[strip * columns + column + k] = total_of(runs + k);
    }
  }
}

GROUP_KERNEL void total_columns(ARRAY(totals), global void* results, ulong8 sizes,
                                global uint* status) {
  OPEN_STRIP;
  if (strip > 0) return;
  Total own[SPAN];
  for (uint k = 0; k < span; k++) own[k] = NO_TOTAL;
  EACH_ELEMENT(Total, start_of(Total, totals), 0, strips, own[k] = merged(own[k], element))
  for (uint k = 0; k < span; k++) write_column(results, column + k, own[k], rows, status);
}
