// Macros that every program here starts with.
//
// The host defines FLUSHES, if the device takes subnormal floats for zeros, and REORDERS_SUMS, if
// its compiler changes the order of a loop's float additions, as Intel's for CPUs does.

#define PASTE_(a, b) a##b
#define PASTE(a, b) PASTE_(a, b)
#define AS(type, x) PASTE(as_, type)(x)
#define UNROLL _Pragma("unroll")
#define INLINE __attribute__((always_inline))

// The parameters of an input that is declared `with_extent`: a view at any offset, whose length may
// be on the device. The macros give its first element, its length, and the bound on that.
#define ARRAY(name) \
  global const void *name##_buffer, global const ulong *name##_count, ulong4 name##_extent
#define start_of(type, name) \
  ((global const type*)((global const uchar*)name##_buffer + name##_extent.x))
#define max_len_of(type, name) (name##_extent.y / sizeof(type))
#define len_of(type, name)                                                                    \
  ((name##_count ? min(*name##_count * name##_extent.z, name##_extent.y) : name##_extent.y) / \
   sizeof(type))

// A sum of two floats or doubles that keeps its place among the others.
#if REORDERS_SUMS
#define ORDERED_SUM(type, a, b) fma((type)1, (type)(a), (type)(b))
#else
#define ORDERED_SUM(type, a, b) ((a) + (b))
#endif

// Compares floats, or vectors of them, whose bits have the type `ints`. Subnormals keep their
// order.
#if FLUSHES
#define SIGNED_SIZE(ints, x) (AS(ints, x) < 0 ? -(AS(ints, x) & INT_MAX) : AS(ints, x))
#define COMPARE_FLOATS(ints, a, op, b) \
  (isunordered(a, b) ? (a)op(b) : SIGNED_SIZE(ints, a) op SIGNED_SIZE(ints, b))
#else
#define COMPARE_FLOATS(ints, a, op, b) ((a)op(b))
#endif

// PoCL 7.0 to 7.2 may work a value out again after a barrier, from local memory that has changed
// since. It cannot do that through an `asm`. The host defines RELOADS for it.
#if RELOADS
#define COMPUTE_NOW(word) __asm__ volatile("" : "+r"(word))
#else
#define COMPUTE_NOW(word)
#endif

float half_to_float(ushort bits) { return vload_half(0, (const half*)&bits); }

// How many of `len` elements lie in a tile, once TILE_LEN is defined.
#define len_of_tile(tile, len) \
  ((uint)min(sub_sat((ulong)(len), (ulong)(tile)*TILE_LEN), (ulong)TILE_LEN))

// The last tile that holds any of `len` elements, or else the first.
#define last_tile(len) (sub_sat(len, 1ul) / TILE_LEN)

// Stores a vector of eight without first reading the memory that it replaces. `to` may lie in a
// caller's slice, so it is aligned to at most 16 bytes. NVIDIA's compiler knows the built-in, but
// can then reject its own intermediate code.
#if defined(__clang__) && !defined(__NV_CL_C_VERSION) && !defined(cl_nv_pragma_unroll)
#define stream8(type, vector, to)                                               \
  if (sizeof(type) == 1) {                                                      \
    __builtin_nontemporal_store(vector, (global PASTE(type, 8)*)(to));          \
  } else {                                                                      \
    const union {                                                               \
      PASTE(type, 8) all;                                                       \
      uint4 parts[4];                                                           \
    } cut = {vector};                                                           \
    UNROLL for (uint part = 0; part < sizeof(type) / 2; part++) {               \
      __builtin_nontemporal_store(cut.parts[part], (global uint4*)(to) + part); \
    }                                                                           \
  }
#else
#define stream8(type, vector, to) vstore8(vector, 0, (global type*)(to))
#endif

// Each work-item of a kernel of the CPU shape is a work-group of its own.
#define CHUNK_KERNEL kernel __attribute__((reqd_work_group_size(1, 1, 1)))
