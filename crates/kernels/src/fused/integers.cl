// NumPy's arithmetic on one integer type. Each function sets `fails` where its result is not the
// true one, and is safe for any operands.
//
// The host defines TYPE, UNSIGNED_TYPE, BITS and IS_SIGNED.

#define NUMBERS SIMD_OF(TYPE)
#define WRAPPED(a, operator, b) \
  AS(NUMBERS, AS(SIMD_OF(UNSIGNED_TYPE), a) operator AS(SIMD_OF(UNSIGNED_TYPE), b))
#define ZERO ((NUMBERS)0)

INLINE NUMBERS add(NUMBERS a, NUMBERS b, MASK* fails) {
  const NUMBERS sum = WRAPPED(a, +, b);
  *fails = IS_SIGNED ? TRUTH(((a ^ sum) & (b ^ sum)) < ZERO) : TRUTH(sum < a);
  return sum;
}

INLINE NUMBERS subtract(NUMBERS a, NUMBERS b, MASK* fails) {
  const NUMBERS difference = WRAPPED(a, -, b);
  *fails = IS_SIGNED ? TRUTH(((a ^ b) & (a ^ difference)) < ZERO) : TRUTH(a < b);
  return difference;
}

INLINE NUMBERS multiply(NUMBERS a, NUMBERS b, MASK* fails) {
  const NUMBERS product = WRAPPED(a, *, b);
  *fails = TRUTH(mul_hi(a, b) != (IS_SIGNED ? product >> (BITS - 1) : ZERO));
  return product;
}

INLINE NUMBERS negative(NUMBERS a, MASK* fails) { return subtract(ZERO, a, fails); }

INLINE NUMBERS magnitude(NUMBERS a, MASK* fails) {
  const NUMBERS result = CHOOSE(TYPE, TRUTH(a < ZERO), WRAPPED(ZERO, -, a), a);
  *fails = TRUTH(result < ZERO);
  return result;
}

// The quotient rounded down, and the remainder with the divisor's sign. A CPU would trap on a
// divisor of 0, and on the least integer divided by -1.
INLINE NUMBERS divide_down(NUMBERS a, NUMBERS b, NUMBERS* rest, MASK* fails) {
  const MASK negates = IS_SIGNED ? TRUTH(b == (NUMBERS)-1) : NEVER;
  const NUMBERS by = CHOOSE(TYPE, negates | TRUTH(b == ZERO), 1, b);
  const NUMBERS quotient = a / by, left = a - quotient * by;
  const MASK is_above = TRUTH(left != ZERO) & TRUTH((left ^ by) < ZERO);
  const NUMBERS negated = negative(a, fails);
  *fails &= negates;
  *rest = left + CHOOSE(TYPE, is_above, by, 0);
  return CHOOSE(TYPE, negates, negated, quotient - CHOOSE(TYPE, is_above, 1, 0));
}

INLINE NUMBERS floor_divide(NUMBERS a, NUMBERS b, MASK* fails) {
  NUMBERS rest;
  return divide_down(a, b, &rest, fails);
}

INLINE NUMBERS floor_remainder(NUMBERS a, NUMBERS b, MASK* fails) {
  NUMBERS rest;
  divide_down(a, b, &rest, fails);
  *fails = NEVER;
  return rest;
}

// By squaring. A square that overflows counts only if the exponent has a use for it.
NUMBERS power(NUMBERS a, NUMBERS b, MASK* fails) {
  NUMBERS result = 1;
  MASK overflows = NEVER, wraps;
  for (b = max(b, ZERO); ANY(TRUTH(b != ZERO));) {
    const MASK is_odd = TRUTH((b & (NUMBERS)1) != ZERO);
    result = multiply(result, CHOOSE(TYPE, is_odd, a, 1), &wraps);
    overflows |= wraps;
    b >>= 1;
    a = multiply(a, a, &wraps);
    overflows |= wraps & TRUTH(b != ZERO);
  }
  *fails = overflows;
  return result;
}

INLINE NUMBERS divisor(NUMBERS a, MASK* fails) { return *fails = TRUTH(a == ZERO), a; }
INLINE NUMBERS exponent(NUMBERS a, MASK* fails) { return *fails = TRUTH(a < ZERO), a; }

INLINE NUMBERS index_into(NUMBERS given, NUMBERS len, MASK* fails) {
  const NUMBERS place = WRAPPED(given, +, CHOOSE(TYPE, TRUTH(given < ZERO), len, 0));
  *fails = TRUTH(place < ZERO) | TRUTH(place >= len);
  return place;
}
