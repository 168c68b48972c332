// NumPy's order, as the order of unsigned integers: NaN last, and -0 equal to +0.
//
// The host defines ORDERED, the values' type; KEY, the unsigned type of its size, with KEY_BYTES;
// and BOOL_KEYS, FLOAT_KEYS and SIGNED_KEYS.

#define KEY_MAX ((KEY) ~(KEY)0)
#define KEY_SIGN ((KEY)(KEY_MAX - KEY_MAX / 2))

// The key of a value's bits, or the keys of a vector of them. It takes integer instructions
// alone, so it holds on devices that flush subnormals.
#if FLOAT_KEYS
#define KEY_INFINITY \
  ((KEY)(KEY_BYTES == 2 ? 0x7c00 : KEY_BYTES == 4 ? 0x7f800000 : 0x7ff0000000000000))
#define KEY_OF(type, bits)                                  \
  (((bits) & (KEY)~KEY_SIGN) > KEY_INFINITY ? (type)KEY_MAX \
   : (bits) >= KEY_SIGN                     ? -(bits)       \
                                            : (bits) | KEY_SIGN)
#elif SIGNED_KEYS
#define KEY_OF(type, bits) ((bits) ^ KEY_SIGN)
#elif BOOL_KEYS
#define KEY_OF(type, bits) min(bits, (KEY)1)
#else
#define KEY_OF(type, bits) (bits)
#endif

KEY key_of(ORDERED value) { return KEY_OF(KEY, AS(KEY, value)); }

// The reverse: the bits of a value that has this key. Of the zeros that is +0.
KEY bits_with_key(KEY key) {
#if FLOAT_KEYS
  return key >= KEY_SIGN ? key ^ KEY_SIGN : -key;
#else
  return SIGNED_KEYS ? key ^ KEY_SIGN : key;
#endif
}
