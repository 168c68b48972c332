// How kernels load their values. Those below 32 bits are widened as they are loaded.
//
// The host defines STORED and VALUE, the types in memory and in the kernel, with STORED_BYTES and
// VALUE_BYTES; and IS_HALF and IS_BOOL, which say what STORED holds.

#define WIDENS (STORED_BYTES < VALUE_BYTES)

// Names the values of an ARRAY, and their number.
#define OPEN_VALUES(array)                               \
  global const STORED* values = start_of(STORED, array); \
  const ulong len = len_of(STORED, array)

// load_value takes one, and load_values and load_aligned a vector of `n`. widen_loaded takes a
// variable that holds such a vector as it was stored.
#if IS_HALF
#define load_value(from) vload_half(0, (global const half*)(from))
#define load_values(n, from) PASTE(vload_half, n)(0, (global const half*)(from))
#define load_aligned(n, from) PASTE(vloada_half, n)(0, (global const half*)(from))
#define widen_loaded(n, x) PASTE(vload_half, n)(0, (const half*)&(x))
#else
#if IS_BOOL
#define as_number(x) min(x, (uchar)1)
#else
#define as_number(x) (x)
#endif
#define widen_loaded(n, x) PASTE(convert_, PASTE(VALUE, n))(as_number(x))
#define load_value(from) as_number(*(from))
#define load_values(n, from) widen_loaded(n, PASTE(vload, n)(0, from))
#define load_aligned(n, from) widen_loaded(n, *(global const PASTE(STORED, n)*)(from))
#endif

// Whether the values for a 16-byte vector can be loaded from here at once. A view may lie
// otherwise.
#define starts_a_vector(from) ((size_t)(from) % (16 * STORED_BYTES / VALUE_BYTES) == 0)
