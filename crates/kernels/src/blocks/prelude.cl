// Macros that every program here starts with.

#define PASTE_(a, b) a##b
#define PASTE(a, b) PASTE_(a, b)
#define AS(type, x) PASTE(as_, type)(x)
#define UNROLL _Pragma("unroll")

// How many of `len` elements lie in a tile, once TILE_LEN is defined.
#define len_of_tile(tile, len) \
  ((uint)min(sub_sat((ulong)(len), (ulong)(tile)*TILE_LEN), (ulong)TILE_LEN))

// Each work-item of a kernel of the CPU shape is a work-group of its own.
#define CHUNK_KERNEL kernel __attribute__((reqd_work_group_size(1, 1, 1)))
