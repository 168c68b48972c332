// Moves a tile between global and local memory, so that a warp reads and writes consecutive
// 16-byte vectors while each work-item works on a row of consecutive elements.
//
// The host defines VECTORS, the 16-byte vectors of results in a row. Where results are wider than
// values, the values lie at the row's end, so that writing from the front never overtakes reading.

#define VALUES_PER_VECTOR (16 / VALUE_BYTES)
#define RESULTS_PER_VECTOR (16 / RESULT_BYTES)
#define VALUE_VECTORS (VECTORS * VALUE_BYTES / RESULT_BYTES)
#define ROW_LEN (VECTORS * RESULTS_PER_VECTOR)
#define TILE_LEN (GROUP_SIZE * ROW_LEN)

// An odd distance between rows puts them in different banks.
#define ROW_STRIDE (VECTORS | 1)
#define TILE_VECTORS (GROUP_SIZE * ROW_STRIDE)

typedef union {
  uint4 bits;
  VALUE values[VALUES_PER_VECTOR];
  RESULT results[RESULTS_PER_VECTOR];
} Vector;

local uint4* own_results(local uint4* rows) { return rows + item_id() * ROW_STRIDE; }
local uint4* own_values(local uint4* rows) { return own_results(rows) + VECTORS - VALUE_VECTORS; }

// Which vector of the tile this work-item moves in a step, when a row holds `width` of them.
uint moved_vector(uint step, uint width) {
  return (warp_id() * width + step) * WARP_SIZE + lane_id();
}

local uint4* place_of(local uint4* rows, uint vector, uint width) {
  return rows + vector + vector / width * (ROW_STRIDE - width) + VECTORS - width;
}

// Copies the first `len` values of a vector, and zeros for the rest.
void load_vector(local uint4* to, global const VALUE* from, uint len) {
  Vector vector = {(uint4)0};
  if (len == VALUES_PER_VECTOR) {
    vector.bits = *(global const uint4*)from;
  } else {
    UNROLL for (uint k = 0; k < VALUES_PER_VECTOR; k++) if (k < len) vector.values[k] = from[k];
  }
  *to = vector.bits;
}

// Asks the L2 cache for a tile that will be loaded soon. PREFETCH_TILES says how far ahead to ask.
void prefetch_tile(global const VALUE* values, ulong tile, ulong len) {
#if PTX >= 90
  if (item_id() == 0 && len_of_tile(tile, len) == TILE_LEN) {
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(values + tile * TILE_LEN),
                 "r"(TILE_LEN * VALUE_BYTES));
  }
#endif
}

// Fills the rows with the tile's first `len` values, and zeros after them.
void load_tile(local uint4* rows, global const VALUE* tile, uint len) {
  if (len == TILE_LEN) {
    UNROLL_ON_PTX for (uint step = 0; step < VALUE_VECTORS; step++) {
      const uint vector = moved_vector(step, VALUE_VECTORS);
      load_vector(place_of(rows, vector, VALUE_VECTORS), tile + vector * VALUES_PER_VECTOR,
                  VALUES_PER_VECTOR);
    }
  } else {
    for (uint step = 0; step < VALUE_VECTORS; step++) {
      const uint vector = moved_vector(step, VALUE_VECTORS), first = vector * VALUES_PER_VECTOR;
      load_vector(place_of(rows, vector, VALUE_VECTORS), tile + first,
                  min(sub_sat(len, first), (uint)VALUES_PER_VECTOR));
    }
  }
  warp_sync();
}

// Writes the rows' first `len` results.
void store_tile(global RESULT* tile, local uint4* rows, uint len) {
  warp_sync();
  if (len == TILE_LEN) {
    UNROLL_ON_PTX for (uint step = 0; step < VECTORS; step++) {
      const uint vector = moved_vector(step, VECTORS);
      ((global uint4*)tile)[vector] = *place_of(rows, vector, VECTORS);
    }
  } else {
    for (uint step = 0; step < VECTORS; step++) {
      const uint vector = moved_vector(step, VECTORS), first = vector * RESULTS_PER_VECTOR;
      const Vector row = {*place_of(rows, vector, VECTORS)};
      UNROLL for (uint k = 0; k < RESULTS_PER_VECTOR; k++) {
        if (first + k < len) tile[first + k] = row.results[k];
      }
    }
  }
}
