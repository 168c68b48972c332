// A hook's code is written once for SIMD places at a time. That is 1 on a GPU, and a whole step on
// a CPU, whose compilers would not find the vectors themselves. `k` is the first of those places in
// the step.
//
// A boolean is a MASK. With vectors it has all bits set for true, as their comparisons give.

#if WIDTH == 1
#define WIDE(type) type
#else
#define WIDE(type) PASTE(type, WIDTH)
#endif

// A value for each place of a step. `bits` is the type that moves it to and from memory.
#define STEP_OF(type, bits) \
  union {                   \
    type lane[WIDTH];       \
    WIDE(bits) all;         \
  }

#define EACH_LANE UNROLL for (uint k = 0; k < WIDTH; k += SIMD)

#if SIMD == 1

#define SIMD_OF(name) name
#define MASK bool
#define TRUTH(test) (test)
#define ANY(mask) (mask)
#define CHOOSE(type, mask, a, b) ((mask) ? (type)(a) : (type)(b))
#define LANE(values) (values).lane[k]
#define LANE_IDS(type) 0

#else

#define SIMD_OF(name) PASTE(name, SIMD)
#define MASK int8
#define TRUTH(test) convert_int8(test)
#define ANY(mask) any(mask)
#define CHOOSE(type, mask, a, b) \
  (PASTE(as_condition_for_, type)(mask) ? (SIMD_OF(type))(a) : (SIMD_OF(type))(b))
#define LANE(values) (values).all
#define LANE_IDS(type) (SIMD_OF(type))(0, 1, 2, 3, 4, 5, 6, 7)

#define as_condition_for_int(mask) (mask)
#define as_condition_for_uint(mask) (mask)
#define as_condition_for_float(mask) (mask)
#define as_condition_for_long(mask) convert_long8(mask)
#define as_condition_for_ulong(mask) convert_long8(mask)
#define as_condition_for_double(mask) convert_long8(mask)

#endif

#define COMPARE_float(a, op, b) \
  TRUTH(COMPARE_FLOATS(SIMD_OF(int), (SIMD_OF(float))(a), op, (SIMD_OF(float))(b)))
#define COMPARE_double(a, op, b) TRUTH((a)op(b))

#define NEVER ((MASK)0)
#define ALWAYS ((MASK)-1)
#define CONVERT(type, x) PASTE(convert_, SIMD_OF(type))(x)

// A value for each of the SIMD places, which a loop can take apart.
#define LANES_OF(type) \
  union {              \
    SIMD_OF(type) all; \
    type lane[SIMD];   \
  }

// A boolean for each place of a step, which one hook leaves for a later one. A GPU keeps them in
// the bits of one register.
#if CPU
typedef STEP_OF(int, int) Flags;
#define set_flags(flags, mask) (LANE(flags) = (mask))
#define get_flags(flags) LANE(flags)
#else
typedef uint Flags;
#define set_flags(flags, mask) (flags = (k > 0 ? flags : 0) | (uint)(mask) << k)
#define get_flags(flags) (flags >> k & 1)
#endif

// An array's elements at any indices, and 0 where it has none.
#define READ(type, result, array, len, indices)                                         \
  SIMD_OF(type) result;                                                                 \
  {                                                                                     \
    const LANES_OF(long) wanted = {indices};                                            \
    LANES_OF(type) found;                                                               \
    UNROLL for (uint lane = 0; lane < SIMD; lane++) {                                   \
      found.lane[lane] = (ulong)wanted.lane[lane] < len ? array[wanted.lane[lane]] : 0; \
    }                                                                                   \
    result = found.all;                                                                 \
  }

INLINE SIMD_OF(float) from_half(SIMD_OF(ushort) bits) {
  return SIMD_OF(vload_half)(0, (const half*)&bits);
}

// Raises the entry of each index that `counts` to 1 more than its place.
INLINE void mark_last(global uint* entries, ulong len, SIMD_OF(long) indices, SIMD_OF(long) places,
                      MASK counts) {
  const LANES_OF(long) index = {CHOOSE(long, counts, indices, -1)}, place = {places};
  for (uint lane = 0; lane < SIMD; lane++) {
    if ((ulong)index.lane[lane] < len) {
      atomic_max(entries + index.lane[lane], (uint)place.lane[lane] + 1);
    }
  }
}
