// Kernels that make each result from one or two values, so that a plan's arrays need not visit the
// host between its steps. Arrays come as bytes, and the options say what they hold:
//
//   FROM, TO     the types of the values and of the results
//   TILE_LEN     the number of results that a work-group makes
//   one of CONVERT, FLAGS, MAGNITUDES, IS_LESS and WHOLE, which picks `result_at`
//   FROM_HALF, FROM_BOOL, FROM_FLOAT and their TO_ counterparts, which say what kind the types are
//
// A result that would be wrong raises the status, which ends up as the complement of the least such
// index.

#ifdef USES_DOUBLE
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#define JOIN(a, b, c) a##b##c
#define CONVERT_TO(type, mode) JOIN(convert_, type, mode)

// A loaded value is of the type NUMBER, which holds each FROM exactly.
NUMBER load(global const uchar* array, ulong i) {
#if defined(FROM_HALF)
  return vload_half(i, (global const half*)array);
#elif defined(FROM_BOOL)
  return array[i] != 0;
#else
  return ((global const FROM*)array)[i];
#endif
}

TO result_at(global const uchar* x, global const uchar* y, ulong i, bool* is_wrong) {
#if defined(CONVERT)
  // A value fits if it comes back as it was. Saturation would also bring back the integer type's
  // greatest value from the float just above it, so floats must lie below INTEGER_END.
  const NUMBER value = load(x, i);
#if TO_BOOL
  const TO result = value != 0;
  *is_wrong = (NUMBER)result != value;
#elif FROM_FLOAT && TO_FLOAT
  const TO result = value;
  *is_wrong = (NUMBER)result != value && !isnan(value);
#elif FROM_FLOAT
  const TO result = CONVERT_TO(TO, _sat)(value);
  *is_wrong = (NUMBER)result != value || value >= INTEGER_END;
#elif TO_FLOAT
  const TO result = value;
  *is_wrong = CONVERT_TO(NUMBER, _sat)(result) != value || result >= INTEGER_END;
#else
  const TO result = CONVERT_TO(TO, _sat)(value);
  *is_wrong = CONVERT_TO(NUMBER, _sat)(result) != value;
#endif
  return result;
#elif defined(FLAGS)
  return load(x, i) != 0;
#elif defined(MAGNITUDES)
  return fabs(load(x, i));
#elif defined(IS_LESS)
  return load(x, i) < load(y, i);
#elif defined(WHOLE)
  // x holds sums of integers, and y the sums of their magnitudes. Below 2^53 none was rounded.
  *is_wrong = load(y, i) >= 0x1p53;
  return convert_long_sat(load(x, i));
#endif
}

kernel void each(global const uchar* x, global const uchar* y, ulong len, global uchar* results,
                 global uint* status) {
  const ulong start = get_group_id(0) * (ulong)TILE_LEN;
  const ulong end = min(start + TILE_LEN, len);
  ulong first_wrong = ULONG_MAX;
  for (ulong i = start + get_local_id(0); i < end; i += get_local_size(0)) {
    bool is_wrong = false;
#if TO_HALF
    const float value = load(x, i);
    vstore_half(value, i, (global half*)results);
    is_wrong = vload_half(i, (global half*)results) != value && !isnan(value);
#else
    ((global TO*)results)[i] = result_at(x, y, i, &is_wrong);
#endif
    first_wrong = min(first_wrong, is_wrong ? i : ULONG_MAX);
  }
  if (first_wrong != ULONG_MAX) atomic_max(status, ~(uint)min(first_wrong, (ulong)UINT_MAX - 1));
}
