// Closes up a tile's marked values in local memory, from where they go out as consecutive elements.
//
// The host defines KEPT, their type in memory. With PLACES, the values' places are kept instead. A
// row has at most 32 values, and an even number of vectors.

#if PLACES
#define STAGED uint
#else
#define STAGED VALUE
#endif

// Where the kth kept value lies in local memory. The gaps put whole rows in different banks.
#define staged(rows, k) ((local STAGED*)(rows))[(k) + (k) / ROW_LEN]

// It stays in registers only if the functions that take it are inlined.
typedef struct {
  Vector vectors[VECTORS];
  uint marks;
} Row;

// Puts the row's marked values, or their places in the tile, after the `next` of the earlier rows.
// A barrier lies between this and the last read of the tile.
INLINE_ON_PTX void close_up(const Row* row, uint next, local uint4* rows) {
  UNROLL_ON_PTX for (uint k = 0; k < ROW_LEN; k++) {
#if PLACES
    const uint kept = item_id() * ROW_LEN + k;
#else
    const VALUE kept = row->vectors[k / VALUES_PER_VECTOR].values[k % VALUES_PER_VECTOR];
#endif
    if (row->marks >> k & 1) staged(rows, next) = kept, next++;
  }
}

// Writes what is closed up from `base` on. A warp's stores begin on a multiple of its size.
void store_kept(global KEPT* kept, global ulong* count, ulong tile, ulong len, ulong base,
                uint total, local uint4* rows) {
  const int skew = (int)(base % WARP_SIZE);
  PARTLY_UNROLL_ON_PTX for (int k = (int)item_id() - skew; k < (int)total; k += GROUP_SIZE) {
#if PLACES
    if (k >= 0) kept[base + k] = tile * TILE_LEN + staged(rows, (uint)k);
#else
    if (k >= 0) kept[base + k] = staged(rows, (uint)k);
#endif
  }
  if (item_id() == 0 && tile == last_tile(len)) *count = base + total;
}
