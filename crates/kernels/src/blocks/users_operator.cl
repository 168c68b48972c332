// A user's operator, with the interface of operator.cl. It has no identity, so a fold carries a
// flag that says whether it holds anything yet, and the expression sees only elements that exist.
//
// The host defines PARTIAL_BYTES. A start value comes as a partial result.

// NVIDIA's compiler keeps a struct with padding in memory, so the usual sizes get none.
typedef struct {
  VALUE value;
#if VALUE_BYTES == 16
  ulong exists, unused;
#elif VALUE_BYTES == 8
  ulong exists;
#else
  uint exists;
#endif
} Folded;

constant union {
  uchar bytes[sizeof(VALUE)];
  VALUE value;
} ALL_ZEROS = {{0}};

#define ACC Folded
#define IDENTITY ((Folded){ALL_ZEROS.value, false})
#define PADDING ALL_ZEROS.value
#define HAS_IDENTITY 0
#define EXACT 0
#define COMMUTES 0
#define ROUNDED_SUM 0

#define to_acc(x) ((Folded){x, true})
#define to_result(x) (x).value
#define from_start(bits) IDENTITY
#define overflows(before, x, after) false
#define holds_nothing(x) !(x).exists

#define load_partial(partials, index) \
  (*(global const Folded*)((global const uchar*)(partials) + (index)*PARTIAL_BYTES))
#define store_partial(partials, index, x) \
  (*(global Folded*)((global uchar*)(partials) + (index)*PARTIAL_BYTES) = (x))

ACC combine(ACC a, ACC b) {
  if (!b.exists) return a;
  if (a.exists) b.value = cl_actors_expression(a.value, b.value);
  return b;
}

// Look-back takes only small elements, and publishes only folds that exist.
#if VALUE_BYTES <= 16

#if VALUE_BYTES <= 8
#define ACC_BITS ulong
#else
#define ACC_BITS ulong2
#endif

typedef union {
  ACC_BITS bits;
  VALUE value;
} ElementBits;

ACC_BITS to_bits(ACC x) {
  ElementBits both = {(ACC_BITS)0};
  both.value = x.value;
  return both.bits;
}

ACC from_bits(ACC_BITS bits) {
  const ElementBits both = {bits};
  return to_acc(both.value);
}

#endif
