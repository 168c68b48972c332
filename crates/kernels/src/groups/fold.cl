// A statistic of values that come one by one, from the reduction's blocks; see partial.cl.
//
// The host defines INPUT, the values' type in memory, and IS_HALF_INPUT; OUTPUT, the results' type;
// and IS_COUNT and IS_MEAN.

#define Total ACC_fold
#define NO_TOTAL IDENTITY_fold
#define merged(a, b) combine_fold(a, b)

#if IS_HALF_INPUT
#define widened(x) half_to_float(x)
#else
#define widened(x) ((VALUE_fold)(x))
#endif

#define Run Run_fold
#define start_run(run) start_run_fold(run)
#define take(run, x) take_fold(run, x, 0)
#define total_of(run) run_result_fold(run, 0)

// The statistic of `count` values. It tells whether there is one, and it fits.
INLINE bool finish_total(Total total, ulong count, OUTPUT* result) {
#if IS_COUNT
  *result = count;
  return true;
#else
  RESULT_fold folded;
  if (count == 0) total = OF_NOTHING_fold;
  const bool fits = finish_fold(close_tile_fold(total, (global const STORED_fold*)0), &folded);
#if IS_MEAN && FLOAT_KEYS_fold
  *result = folded / count;
  return fits;
#elif IS_MEAN
  *result = (fits ? (double)folded : (long)total.y * 0x1p64 + total.x) / count;
  return true;
#else
  *result = folded;
  return fits;
#endif
#endif
}
