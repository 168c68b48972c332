// The operator that a job folds with: sum, min or max. users_operator.cl offers the same:
//   ACC, IDENTITY, combine(a, b)    what is accumulated, and how
//   HAS_IDENTITY                    whether some value changes no fold, and so can fill a tile up
//   EXACT                           whether it works on integers, which a CPU scans in vectors
//   COMMUTES                        whether every order gives the same bits
//   ROUNDED_SUM                     whether it is a float sum, whose promises need left folds
//   to_acc(value), from_start(bits of a result), to_result(acc), overflows(before, value, after)
//   ACC_BITS, to_bits(acc), from_bits(bits)
//   load_partial(memory, index), store_partial(memory, index, acc)
//
// The host defines ACC, ACC_BYTES and IDENTITY; OP_SUM and OP_MIN, and max is neither; FLOATING and
// SIGNED, which tell what the results are; SOFT_F64, if ACC holds a double's bits
// (soft_f64.cl); and SOFT_CONVERSIONS, if only floats go to and from doubles that way. Integer sums
// accumulate unsigned, where wrapping is defined. With ANY_EQUAL, a minimum or maximum of floats
// may be either zero, and any NaN.

#define HAS_IDENTITY 1
#define EXACT (!FLOATING)
#define ROUNDED_SUM (FLOATING && OP_SUM)

#pragma OPENCL FP_CONTRACT OFF

#if SOFT_F64
#define to_acc(x) soft_from_float(x)
#define to_result(x) soft_to_float(x)
#elif SOFT_CONVERSIONS
#define to_acc(x) (sizeof(x) == 4 ? as_double(soft_from_float(x)) : (double)(x))
#define to_result(x) (RESULT_BYTES == 4 ? soft_to_float(as_ulong(x)) : (RESULT)(x))
#elif FLOATING
#define to_acc(x) ((ACC)(x))
#define to_result(x) ((RESULT)(x))
#else
#define to_acc(x) ((ACC)(x))
#define to_result(x) AS(RESULT, x)
#endif

// Partial results travel between kernels as 64 bits, whatever their type.
#define ACC_BITS ulong
#if ACC_BYTES == 8
#define to_bits(x) as_ulong(x)
#define from_bits(x) AS(ACC, x)
#else
#define to_bits(x) ((ulong)as_uint(x))
#define from_bits(x) AS(ACC, (uint)(x))
#endif

#define load_partial(partials, index) from_bits(((global const ulong*)(partials))[index])
#define store_partial(partials, index, x) (((global ulong*)(partials))[index] = to_bits(x))

#if RESULT_BYTES == 8
#define start_result(bits) AS(RESULT, bits)
#else
#define start_result(bits) AS(RESULT, (uint)(bits))
#endif
#define from_start(bits) to_acc(start_result(bits))

// COMBINE8 takes vectors of eight, except for float sums. WRAPS takes any vectors of integers.
#if SOFT_F64
#define COMBINE(a, b) soft_add(a, b)
#elif ROUNDED_SUM
#define COMBINE(a, b) ORDERED_SUM(ACC, a, b)
#elif OP_SUM
#define COMBINE(a, b) ((a) + (b))
#elif FLOATING && FLUSHES && ACC_BYTES == 4
#define LIMIT_BY_BITS(ints, a, b)                                                               \
  (isnan(a) || (OP_MIN ? COMPARE_FLOATS(ints, a, <=, b) : COMPARE_FLOATS(ints, a, >=, b)) ? (a) \
                                                                                          : (b))
#define COMBINE(a, b) LIMIT_BY_BITS(int, a, b)
#elif FLOATING && OP_MIN
#define COMBINE(a, b) (isnan(a) || (a) <= (b) ? (a) : (b))
#elif FLOATING
#define COMBINE(a, b) (isnan(a) || (a) >= (b) ? (a) : (b))
#elif OP_MIN
#define COMBINE(a, b) min(a, b)
#else
#define COMBINE(a, b) max(a, b)
#endif

#if FLOATING && !OP_SUM && FLUSHES && ACC_BYTES == 4
#define COMBINE8(a, b) LIMIT_BY_BITS(int8, a, b)
#else
#define COMBINE8(a, b) COMBINE(a, b)
#endif

// The top bit says whether before + x = after wrapped.
#if SIGNED
#define WRAPS(before, x, after) (((before) ^ (after)) & ((x) ^ (after)))
#else
#define WRAPS(before, x, after) (((before) & (x)) | (((before) | (x)) & ~(after)))
#endif

#if ANY_EQUAL && FLOATING && !OP_SUM && ACC_BYTES == 4 && PTX >= 80 && !FLUSHES
#define COMMUTES 1
ACC combine(ACC a, ACC b) { return limit_of_floats(OP_MIN, a, b); }
#else
#define COMMUTES EXACT
ACC combine(ACC a, ACC b) { return COMBINE(a, b); }
#endif

// Whether the step from one output to the next overflowed.
//
// Wrapped integer outputs are right up to the first that does not fit, so testing each step finds
// that one, and a partial sum that wraps on the way does no harm. A finite float must leave a
// finite output finite, an infinite one as it is, and may not make a NaN.
#if !OP_SUM
#define overflows(before, x, after) false
#elif FLOATING
#define overflows(before, x, after) \
  (isfinite(x) & !isfinite(after) & (after != before) & !isnan(before))
#elif SIGNED
#define overflows(before, x, after) (WRAPS(before, (RESULT)x, after) < 0)
#else
#define overflows(before, x, after) (after < before)
#endif
