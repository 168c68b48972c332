// Selection for CPUs: a work-item a tile, with no branch on the data.

#define KEEPS(place) \
  is_kept(values[place], value_before(values, place), BY_FLAG ? flags[place] : 0, place)

CHUNK_KERNEL void count_kept(SELECT_PARAMETERS, global void* counts) {
  OPEN_SELECTION;
  const ulong tile = get_global_id(0), end = min(len, (tile + 1) * TILE_LEN);
  uint count = 0;
  for (ulong place = tile * TILE_LEN; place < end; place++) count += KEEPS(place);
  ((global ulong*)counts)[tile] = count;
}

// Each value is written, and the next overwrites it unless it is kept. The loop ends with the last
// that is, so nothing lands in the next tile's share.
CHUNK_KERNEL void write_kept(SELECT_PARAMETERS, global const void* all_bases, global void* all_kept,
                             global ulong* count) {
  OPEN_SELECTION;
  global const ulong* bases = all_bases;
  global KEPT* kept = (global KEPT*)all_kept;
  const ulong tile = get_global_id(0), end = min(len, (tile + 1) * TILE_LEN);
  const ulong last = bases[tile + 1];
  for (ulong place = tile * TILE_LEN, next = bases[tile]; next < last && place < end; place++) {
    const bool keeps = KEEPS(place);
#if PLACES
    kept[next] = place;
#else
    kept[next] = values[place];
#endif
    next += keeps;
  }
  if (tile == last_tile(len)) *count = last;
}
