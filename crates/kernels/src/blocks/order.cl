// NumPy's order, as the order of unsigned integers: NaN last, and -0 equal to +0.
//
// The host defines VALUE, and KEY: the unsigned type of its size; FLOAT_KEYS and SIGNED_KEYS.

#define KEY_MAX ((KEY) ~(KEY)0)
#define KEY_SIGN (KEY_MAX - KEY_MAX / 2)

// The key of a value's bits, or the keys of a vector of them. It takes integer instructions
// alone, so it holds on devices that flush subnormals.
#if FLOAT_KEYS
#define KEY_INFINITY (sizeof(KEY) == 4 ? (KEY)0x7f800000u : (KEY)0x7ff0000000000000ul)
#define KEY_OF(type, bits)                             \
  (((bits) & ~KEY_SIGN) > KEY_INFINITY ? (type)KEY_MAX \
   : (bits) >= KEY_SIGN                ? -(bits)       \
                                       : (bits) | KEY_SIGN)
#elif SIGNED_KEYS
#define KEY_OF(type, bits) ((bits) ^ KEY_SIGN)
#else
#define KEY_OF(type, bits) (bits)
#endif

KEY key_of(VALUE value) { return KEY_OF(KEY, AS(KEY, value)); }
