// The operator that a job folds with: sum, min or max.
//
// The host defines:
//   VALUE, RESULT, ACC      the types that are read, written and accumulated
//   VALUE_BYTES, RESULT_BYTES, ACC_BYTES
//   IDENTITY                the ACC that changes nothing
//   OP_SUM, OP_MIN          the operator; max if neither
//   FLOATING, SIGNED        what RESULT is
//   SOFT_F64                ACC holds the bits of a double (soft_f64.cl)
//
// Integer sums accumulate unsigned, where wrapping is defined. Integer operators are exact, so
// they may be applied in any order; float operators are applied in one fixed order.

#pragma OPENCL FP_CONTRACT OFF

#if SOFT_F64
#define to_acc(x) soft_from_float(x)
#define to_result(x) soft_to_float(x)
#elif FLOATING
#define to_acc(x) ((ACC)(x))
#define to_result(x) ((RESULT)(x))
#else
#define to_acc(x) ((ACC)(x))
#define to_result(x) AS(RESULT, x)
#endif

// Partial results travel between kernels as 64 bits, whatever their type.
#if ACC_BYTES == 8
#define to_bits(x) as_ulong(x)
#define from_bits(x) AS(ACC, x)
#else
#define to_bits(x) ((ulong)as_uint(x))
#define from_bits(x) AS(ACC, (uint)(x))
#endif

// For integers COMBINE and WRAPS also take vectors.
#if SOFT_F64
#define COMBINE(a, b) soft_add(a, b)
#elif OP_SUM
#define COMBINE(a, b) ((a) + (b))
#elif FLOATING && OP_MIN
#define COMBINE(a, b) (isnan(a) || (a) <= (b) ? (a) : (b))
#elif FLOATING
#define COMBINE(a, b) (isnan(a) || (a) >= (b) ? (a) : (b))
#elif OP_MIN
#define COMBINE(a, b) min(a, b)
#else
#define COMBINE(a, b) max(a, b)
#endif

// The top bit says whether before + x = after wrapped.
#if SIGNED
#define WRAPS(before, x, after) (((before) ^ (after)) & ((x) ^ (after)))
#else
#define WRAPS(before, x, after) (((before) & (x)) | (((before) | (x)) & ~(after)))
#endif

ACC combine(ACC a, ACC b) { return COMBINE(a, b); }

// Whether the step from one output to the next overflowed.
//
// Wrapped integer outputs are right up to the first that does not fit, so testing each step finds
// that one, and a partial sum that wraps on the way does no harm. A finite float must leave a
// finite output finite, an infinite one as it is, and may not make a NaN.
bool overflows(RESULT before, VALUE x, RESULT after) {
#if !OP_SUM
  return false;
#elif FLOATING
  return isfinite(x) & !isfinite(after) & (after != before) & !isnan(before);
#elif SIGNED
  return WRAPS(before, (RESULT)x, after) < 0;
#else
  return after < before;
#endif
}
