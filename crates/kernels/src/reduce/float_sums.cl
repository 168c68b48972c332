// Sums of floats in double precision; see partial.cl. A partial result is the sum, and the sum of
// the infinities and NaNs alone, which tells those of the input from an overflow. Sums of f32
// cannot overflow on the way, so they leave the second word at zero.

#if SOFT_F64
#define SUM ulong
#define add(a, b) soft_add(a, b)
#else
#define SUM double
#define add(a, b) as_ulong(ORDERED_SUM(double, as_double(a), as_double(b)))
#endif

#if SOFT_F64 || (SOFT_CONVERSIONS && RESULT_BYTES == 4)
#define to_result(bits) soft_to_float(bits)
#else
#define to_result(bits) ((RESULT)as_double(bits))
#endif

#define MINUS_ZERO 0x8000000000000000ul
#define IDENTITY ((ulong2)(MINUS_ZERO, 0))
#define OF_NOTHING ((ulong2)0)
#define PADDING(first) -0.0f
#define close_tile(total, tile) (total)
#define reopen_tile(partial, first) (partial)
#define close_tiles(total, partials) (total)

typedef struct {
  LANES(SUM) sums, not_finite;
} Run;

ACC combine(ACC a, ACC b) { return (ulong2)(add(a.x, b.x), VALUE_BYTES == 8 ? add(a.y, b.y) : 0); }

INLINE_ON_PTX void start_run(Run* run) {
  run->sums.all = AS(SUM, MINUS_ZERO);
  run->not_finite.all = 0;
}

INLINE_ON_PTX void take(Run* run, WIDE(VALUE) x, uint step) {
#if SOFT_F64
  const LANES(float) in = {x};
  for (uint k = 0; k < WIDTH; k++) {
    run->sums.lane[k] = add(run->sums.lane[k], soft_from_float(in.lane[k]));
  }
#elif SOFT_CONVERSIONS && VALUE_BYTES == 4
  const LANES(float) in = {x};
  UNROLL for (uint k = 0; k < WIDTH; k++) run->sums.lane[k] +=
      as_double(soft_from_float(in.lane[k]));
#else
  run->sums.all += CONVERT(double, x);
#endif
#if VALUE_BYTES == 8
  run->not_finite.all += fabs(x) <= DBL_MAX ? 0.0 : x;
#endif
}

INLINE_ON_PTX ACC run_result(const Run* run, uint place) {
  ACC total = IDENTITY;
  UNROLL for (uint k = 0; k < WIDTH; k++) {
    total =
        combine(total, (ulong2)(as_ulong(run->sums.lane[k]), as_ulong(run->not_finite.lane[k])));
  }
  return total;
}

bool is_finite(ulong bits) { return (bits >> 52 & 0x7ff) != 0x7ff; }

bool finish(ACC total, RESULT* result) {
  const ulong of_input = VALUE_BYTES == 8 ? total.y : total.x;
  const RESULT sum = to_result(is_finite(of_input) ? total.x : of_input);
  *result = sum;
  return isfinite(sum) || !is_finite(of_input);
}
