// Moves a tile between global and local memory, so that a warp reads and writes consecutive
// 16-byte vectors while each work-item works on a row of consecutive elements.
//
// The host defines VECTORS, the 16-byte vectors of results in a row, and PADDING. Where results are
// wider than values, the values lie at the row's end, so that writing from the front never
// overtakes reading.

// With LOOSE_ELEMENTS, which do not fill a vector evenly, each element is a vector of its own.
#ifndef LOOSE_ELEMENTS
#define LOOSE_ELEMENTS 0
#endif
#if LOOSE_ELEMENTS
#define BITS VALUE
#define VECTOR_BYTES VALUE_BYTES
#define is_aligned_for_bits(from) true
#else
#define BITS uint4
#define VECTOR_BYTES 16
#define is_aligned_for_bits(from) starts_a_vector(from)
#endif

#if WIDENS
#define load_bits(from) as_uint4(load_aligned(4, from))
#else
#define load_bits(from) (*(global const BITS*)(from))
#endif

#define VALUES_PER_VECTOR (VECTOR_BYTES / VALUE_BYTES)
#define RESULTS_PER_VECTOR (VECTOR_BYTES / RESULT_BYTES)
#define VALUE_VECTORS (VECTORS * VALUE_BYTES / RESULT_BYTES)
#define ROW_LEN (VECTORS * RESULTS_PER_VECTOR)
#define TILE_LEN (GROUP_SIZE * ROW_LEN)

// An odd distance between rows puts them in different banks.
#define ROW_STRIDE (VECTORS | 1)
#define TILE_VECTORS (GROUP_SIZE * ROW_STRIDE)

typedef union {
  BITS bits;
  VALUE values[VALUES_PER_VECTOR];
  RESULT results[RESULTS_PER_VECTOR];
} Vector;

local BITS* own_results(local BITS* rows) { return rows + item_id() * ROW_STRIDE; }
local BITS* own_values(local BITS* rows) { return own_results(rows) + VECTORS - VALUE_VECTORS; }

// Which vector of the tile this work-item moves in a step, when a row holds `width` of them.
uint moved_vector(uint step, uint width) {
  return (warp_id() * width + step) * WARP_SIZE + lane_id();
}

local BITS* place_of(local BITS* rows, uint vector, uint width) {
  return rows + vector + vector / width * (ROW_STRIDE - width) + VECTORS - width;
}

// Asks the L2 cache for a tile that will be loaded soon. PREFETCH_TILES says how far ahead to ask.
void prefetch_tile(global const STORED* values, ulong tile, ulong len) {
#if PTX >= 90
  if (item_id() == 0 && len_of_tile(tile, len) == TILE_LEN) {
    prefetch_bytes(values + tile * TILE_LEN, TILE_LEN * STORED_BYTES);
  }
#endif
}

// Fills the rows with the tile's first `len` values, and PADDING after them.
void load_tile(local BITS* rows, global const STORED* tile, uint len) {
  const bool is_aligned = is_aligned_for_bits(tile);
  if (len == TILE_LEN && is_aligned) {
    UNROLL_ON_PTX for (uint step = 0; step < VALUE_VECTORS; step++) {
      const uint vector = moved_vector(step, VALUE_VECTORS);
      *place_of(rows, vector, VALUE_VECTORS) = load_bits(tile + vector * VALUES_PER_VECTOR);
    }
  } else {
    const uint whole = is_aligned ? len / VALUES_PER_VECTOR : 0;
#if PTX && !LOOSE_ELEMENTS
    // All loads start before the first is waited for, which is most of a short request's time.
    BITS bits[VALUE_VECTORS];
    UNROLL for (uint step = 0; step < VALUE_VECTORS; step++) {
      const uint vector = moved_vector(step, VALUE_VECTORS);
      bits[step] = 0;
      if (vector < whole) bits[step] = load_bits(tile + vector * VALUES_PER_VECTOR);
    }
    UNROLL for (uint step = 0; step < VALUE_VECTORS; step++) {
      *place_of(rows, moved_vector(step, VALUE_VECTORS), VALUE_VECTORS) = bits[step];
    }
#endif
    for (uint step = 0; step < VALUE_VECTORS; step++) {
      const uint vector = moved_vector(step, VALUE_VECTORS), first = vector * VALUES_PER_VECTOR;
      Vector loaded;
      if (vector < whole) {
        if (PTX && !LOOSE_ELEMENTS) continue;
        loaded.bits = load_bits(tile + first);
      } else {
        UNROLL for (uint k = 0; k < VALUES_PER_VECTOR; k++) {
          loaded.values[k] = PADDING;
          if (first + k < len) loaded.values[k] = load_value(tile + first + k);
        }
      }
      *place_of(rows, vector, VALUE_VECTORS) = loaded.bits;
    }
  }
  warp_sync();
}

// Writes the rows' first `len` results.
void store_tile(global RESULT* tile, local BITS* rows, uint len) {
  warp_sync();
  if (len == TILE_LEN) {
    UNROLL_ON_PTX for (uint step = 0; step < VECTORS; step++) {
      const uint vector = moved_vector(step, VECTORS);
      ((global BITS*)tile)[vector] = *place_of(rows, vector, VECTORS);
    }
  } else {
    for (uint step = 0; step < VECTORS; step++) {
      const uint vector = moved_vector(step, VECTORS), first = vector * RESULTS_PER_VECTOR;
      const Vector row = {*place_of(rows, vector, VECTORS)};
      if (first + RESULTS_PER_VECTOR <= len && (size_t)tile % 16 == 0) {
        ((global BITS*)tile)[vector] = row.bits;
      } else {
        UNROLL for (uint k = 0; k < RESULTS_PER_VECTOR; k++) {
          if (first + k < len) tile[first + k] = row.results[k];
        }
      }
    }
  }
}
