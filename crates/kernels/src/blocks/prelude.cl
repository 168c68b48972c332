// Macros that every program here starts with.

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

float half_to_float(ushort bits) { return vload_half(0, (const half*)&bits); }

// How many of `len` elements lie in a tile, once TILE_LEN is defined.
#define len_of_tile(tile, len) \
  ((uint)min(sub_sat((ulong)(len), (ulong)(tile)*TILE_LEN), (ulong)TILE_LEN))

// The last tile that holds any of `len` elements, or else the first.
#define last_tile(len) (sub_sat(len, 1ul) / TILE_LEN)

// Stores a vector of eight without first reading the memory that it replaces. `to` is aligned to
// it. NVIDIA's compiler knows the built-in, but can then reject its own intermediate code.
#if defined(__clang__) && !defined(__NV_CL_C_VERSION) && !defined(cl_nv_pragma_unroll)
#define stream8(type, vector, to) __builtin_nontemporal_store(vector, (global PASTE(type, 8)*)(to))
#else
#define stream8(type, vector, to) vstore8(vector, 0, (global type*)(to))
#endif

// Each work-item of a kernel of the CPU shape is a work-group of its own.
#define CHUNK_KERNEL kernel __attribute__((reqd_work_group_size(1, 1, 1)))
