// A quantile from the two values that it lies between, as NumPy's linear method has it.
//
// The host defines REAL, in which it is worked out, and as_real(bits).

INLINE REAL value_with_key(KEY key) {
  const INPUT value = AS(INPUT, bits_with_key(key));
#if IS_HALF_INPUT
  return half_to_float(value);
#else
  return value;
#endif
}

INLINE OUTPUT between(KEY lower, KEY upper, REAL weight, bool has_nan) {
  const REAL a = value_with_key(lower), b = value_with_key(upper), gap = b - a;
  if (has_nan) return NAN;
  if (lower == upper) return a;
  if (weight == 0.5f && isfinite(a + b)) return (a + b) / 2;
  if (!isfinite(gap)) return a * (1 - weight) + b * weight;
  return weight < 0.5f ? a + gap * weight : b - gap * (1 - weight);
}

#define is_nan_key(key) (FLOAT_KEYS && (key) == KEY_MAX)

// The quantiles of sorted values. A position is the lower value's place, and the bits of the
// weight.
GROUP_KERNEL void pick_quantiles(ARRAY(input), ARRAY(positions), global void* results) {
  global const INPUT* sorted = start_of(INPUT, input);
  const ulong quantile = get_global_id(0), last = len_of(INPUT, input) - 1;
  if (quantile >= len_of(ulong2, positions)) return;
  const ulong2 position = vload2(quantile, start_of(ulong, positions));
  ((global OUTPUT*)results)[quantile] =
      between(key_of(sorted[position.x]), key_of(sorted[position.x + (position.y != 0)]),
              as_real(position.y), is_nan_key(key_of(sorted[last])));
}
