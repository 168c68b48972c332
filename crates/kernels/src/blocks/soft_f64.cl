// Sums of floats in double precision, for devices without doubles. A ulong holds the bits, and
// each function rounds to nearest even as the hardware would. The conversions also serve devices
// whose own would flush subnormals, or take longer than these few integer instructions.
//
// Every such sum is a multiple of 2^-149 and far below 2^1023, so no double here is subnormal and
// no addition overflows.

#define SOFT_SIGN 0x8000000000000000ul
#define SOFT_INFINITY 0x7ff0000000000000ul
#define SOFT_NAN 0x7ff8000000000000ul
#define SOFT_ONE (1ul << 52)

// What a double's exponent field has more than a float's.
#define SOFT_BIAS (1023 - 127)

// The 53 significant bits of a double that is not zero.
ulong soft_significand(ulong x) { return (x & (SOFT_ONE - 1)) | SOFT_ONE; }

// x / 2^shift, rounded to nearest even, for shift in 1..63.
ulong soft_round(ulong x, uint shift) {
  return (x + (1ul << (shift - 1)) - 1 + (x >> shift & 1)) >> shift;
}

ulong soft_from_float(float x) {
  const uint size = as_uint(x) & 0x7fffffffu;
  if (size - 0x800000u < 0x7f000000u) {
    return upsample((as_uint(x) ^ size) | ((size >> 3) + (SOFT_BIAS << 20)), size << 29);
  }
  const ulong sign = (ulong)(as_uint(x) >> 31) << 63;
  if (size == 0) return sign;
  if (size >= 0x7f800000u) return sign | SOFT_INFINITY | (ulong)size << 29;
  const uint subnormal = max(clz(size), 8u) - 8;
  return sign | (((ulong)size << (29 + subnormal)) + ((ulong)(SOFT_BIAS - subnormal) << 52));
}

float soft_to_float(ulong x) {
  const uint sign = (uint)(x >> 63) << 31;
  const ulong size = x & ~SOFT_SIGN;
  if ((uint)(size >> 52) - (SOFT_BIAS + 1) < 254) {
    return as_float(sign | (uint)soft_round(size - ((ulong)SOFT_BIAS << 52), 29));
  }
  if (size == 0) return as_float(sign);
  if (size > SOFT_INFINITY) return NAN;
  const int exponent = (int)(size >> 52) - SOFT_BIAS;
  // The leading bit and a carry out of the rounding both add to the exponent field.
  const ulong rounded = ((ulong)max(exponent - 1, 0) << 23) +
                        soft_round(soft_significand(size), 29 + max(1 - exponent, 0));
  return as_float(sign | (uint)min(rounded, 0x7f800000ul));
}

ulong soft_add(ulong a, ulong b) {
  const ulong large = max(a & ~SOFT_SIGN, b & ~SOFT_SIGN);
  const ulong small = min(a & ~SOFT_SIGN, b & ~SOFT_SIGN);
  const ulong sign = ((a & ~SOFT_SIGN) == large ? a : b) & SOFT_SIGN;
  const bool subtract = ((a ^ b) & SOFT_SIGN) != 0;
  if (subtract && large == small) return large >= SOFT_INFINITY ? SOFT_NAN : 0;
  if (large >= SOFT_INFINITY || small == 0) return sign | large;

  // Nine spare bits below the significand; the lowest records whether anything was shifted out.
  const uint gap = (uint)min((large >> 52) - (small >> 52), 63ul);
  const ulong x = soft_significand(large) << 9, whole = soft_significand(small) << 9;
  const ulong y = whole >> gap | (ulong)(whole >> gap << gap != whole);
  const ulong sum = subtract ? x - y : x + y;
  const uint zeros = (uint)clz(sum);
  return sign | ((((large >> 52) + 1 - zeros) << 52) + soft_round(sum << (zeros - 1), 10));
}
