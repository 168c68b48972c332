// NumPy's arithmetic on one float type, where OpenCL C has no operator or function for it. The host
// defines TYPE.

#define NUMBERS SIMD_OF(TYPE)
#define ZERO ((NUMBERS)0)

INLINE NUMBERS minimum(NUMBERS a, NUMBERS b) {
  return CHOOSE(TYPE, TRUTH(a != a) | PASTE(COMPARE_, TYPE)(a, <=, b), a, b);
}

INLINE NUMBERS maximum(NUMBERS a, NUMBERS b) {
  return CHOOSE(TYPE, TRUTH(a != a) | PASTE(COMPARE_, TYPE)(a, >=, b), a, b);
}

// PoCL 3.1's `fmod` of vectors is wrong, and so is its `pow` of vectors of doubles. These take the
// lanes one by one.
#define RETURN_BY_LANE(function, a, b)                             \
  LANES_OF(TYPE) left = {a}, right = {b};                          \
  for (uint lane = 0; lane < SIMD; lane++) {                       \
    left.lane[lane] = function(left.lane[lane], right.lane[lane]); \
  }                                                                \
  return left.all

NUMBERS truncated_remainder(NUMBERS a, NUMBERS b) { RETURN_BY_LANE(fmod, a, b); }

NUMBERS power(NUMBERS a, NUMBERS b) {
  if (sizeof(TYPE) == 4) return pow(a, b);
  RETURN_BY_LANE(pow, a, b);
}

// In its `sin` and `cos`, a large angle spoils the other lanes. Such angles therefore go alone.
#define RETURN_OF_ANGLES(function, x)                                              \
  const MASK is_small = SIMD == 1 ? ALWAYS : TRUTH(fabs(x) < (NUMBERS)0x1p22f);    \
  LANES_OF(TYPE) angles = {x}, results = {function(CHOOSE(TYPE, is_small, x, 0))}; \
  for (uint lane = 0; SIMD > 1 && ANY(is_small ^ ALWAYS) && lane < SIMD; lane++) { \
    const TYPE angle = angles.lane[lane];                                          \
    if (!(fabs(angle) < 0x1p22f)) results.lane[lane] = function(angle);            \
  }                                                                                \
  return results.all

NUMBERS sine(NUMBERS x) { RETURN_OF_ANGLES(sin, x); }

NUMBERS cosine(NUMBERS x) { RETURN_OF_ANGLES(cos, x); }

// Whether such a remainder lies on the other side of 0 than the divisor.
INLINE MASK is_opposed(NUMBERS rest, NUMBERS b) {
  return TRUTH(rest != ZERO) & (TRUTH(b < ZERO) ^ TRUTH(rest < ZERO));
}

NUMBERS floor_remainder(NUMBERS a, NUMBERS b) {
  const NUMBERS rest = truncated_remainder(a, b);
  return CHOOSE(TYPE, TRUTH(rest == ZERO), copysign(ZERO, b),
                CHOOSE(TYPE, is_opposed(rest, b), rest + b, rest));
}

// The exact multiple of `b` is divided, so that the quotient agrees with the remainder.
NUMBERS floor_divide(NUMBERS a, NUMBERS b) {
  const NUMBERS rest = truncated_remainder(a, b);
  const NUMBERS near = (a - rest) / b - CHOOSE(TYPE, is_opposed(rest, b), 1, 0),
                below = floor(near);
  const NUMBERS whole = CHOOSE(TYPE, TRUTH(near - below > (NUMBERS)0.5f), below + 1, below);
  return CHOOSE(TYPE, TRUTH(b == ZERO), a / b,
                CHOOSE(TYPE, TRUTH(near == ZERO), copysign(ZERO, a / b), whole));
}

// The bits of the nearest `half`.
#define HALF_BITS SIMD_OF(ushort)
INLINE HALF_BITS to_half(NUMBERS x) {
  HALF_BITS bits;
  SIMD_OF(vstore_half)(x, 0, (half*)&bits);
  return bits;
}
