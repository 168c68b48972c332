// A row of keys and values, as the sums take it.
//
// Sums are exact, so the order of the atomics changes no bit. A sum is a long fixed-point number in
// planes of signed 64-bit cells, and each plane counts 2^32 times as much as the one below it. A
// value adds one piece to one cell, or if it has 64 bits a second to the cell above. A cell that
// wraps carries into the second plane above it.
//
// The host defines SUMS, COUNTS, LEASTS and GREATESTS, which say what is gathered; HAS_VALUES;
// LONG_ATOMICS, if the device has atomics of 64 bits; and RANK, an unsigned type of at least 32
// bits that holds a key's order.

#if LONG_ATOMICS
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
#endif

#define PIECES (KEY_BYTES_value / 4)
#define FRACTION_BITS (KEY_BYTES_value == 4 ? 23 : 52)
#define LAST_EXPONENT (KEY_BYTES_value == 4 ? 255 : 2047)

// What a slot's marks say of its key. A NaN counts as both infinities.
#define IS_PRESENT 1
#define HAS_INFINITY 2
#define HAS_MINUS_INFINITY 4

#if !HAS_VALUES
#define value_of(x) 0
#elif IS_HALF_INPUT
#define value_of(x) half_to_float(x)
#else
#define value_of(x) (x)
#endif

typedef struct {
  RANK rank;
  KEY_value order;  // of the value
  long pieces[2];
  int plane;  // of the first piece, or 0 if the pieces are 0
  uint marks;
} Row;

// The exponent's field of a float, which is at least 1.
INLINE int exponent_of(KEY_value bits) {
  return max((int)(bits >> FRACTION_BITS) & LAST_EXPONENT, 1);
}

// `origin` is the exponent of the values whose last bit counts 1 in the lowest plane.
INLINE_ON_PTX Row row_of(ORDERED_key key, ORDERED_value value, int origin) {
  Row row;
  row.rank = key_of_key(key), row.order = key_of_value(value);
  row.plane = 0, row.marks = 0;
#if FLOAT_KEYS_value
  const KEY_value bits = AS(KEY_value, value), size = bits & ~KEY_SIGN_value;
  const KEY_value unit = (KEY_value)1 << FRACTION_BITS;
  const int position = exponent_of(bits) - origin;
  long digits = (size & (unit - 1)) | (size >= unit ? unit : 0);
  if (size >= KEY_INFINITY_value) {
    digits = 0;
    row.marks = size > KEY_INFINITY_value ? HAS_INFINITY | HAS_MINUS_INFINITY
                : bits == size            ? HAS_INFINITY
                                          : HAS_MINUS_INFINITY;
  }
  if (digits != 0) row.plane = position >> 5;
  digits = bits == size ? digits : -digits;
  const ulong shifted = (ulong)digits << (position & 31);
  row.pieces[0] = PIECES == 1 ? (long)shifted : (long)(uint)shifted;
  row.pieces[1] = PIECES == 1 ? 0 : digits >> (32 - (position & 31));
#else
  // A small number has no second piece, whatever its sign.
  row.pieces[0] = PIECES == 1 ? (long)value : (long)(int)value;
  row.pieces[1] = PIECES == 1 ? 0 : (long)(value >> 16 >> 16) + (row.pieces[0] < 0);
#endif
  return row;
}

#define fed_row(origin) row_of(FED(0), value_of(FED_VALUE), origin)
#if HAS_VALUES
#define FED_VALUE FED(1)
#else
#define FED_VALUE 0
#endif

// Tables keep the greatest of each, so zeros are their start. A NaN wins either way.
#define least_entry(order) (~((order) + FLOAT_KEYS_value))
#define order_of_least(entry) (~(entry)-FLOAT_KEYS_value)
