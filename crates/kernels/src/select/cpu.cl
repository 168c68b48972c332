// Selection for CPUs: a work-item a tile, with no branch on the data.

// So many values are marked at a time, in a loop that the compiler makes vectors of.
#define MARKS 256

// Marks `count` values from `first` on, and gives how many of them are kept.
uint mark(uchar* marks, global const STORED* values, global const uchar* flags, ulong first,
          uint count) {
  // The very first value has none before it.
  uint kept = marks[0] =
      is_kept(values[first], value_before(values, first), BY_FLAG ? flags[first] : 0, first);
  for (ulong k = 1; k < count; k++) {
    kept += marks[k] =
        is_kept(values[first + k], values[first + k - 1], BY_FLAG ? flags[first + k] : 0, 1);
  }
  return kept;
}

CHUNK_KERNEL void count_kept(SELECT_PARAMETERS, global void* counts) {
  OPEN_SELECTION;
  const ulong tile = get_global_id(0), end = min(len, (tile + 1) * TILE_LEN);
  uchar marks[MARKS];
  uint count = 0;
  for (ulong first = tile * TILE_LEN; first < end; first += MARKS) {
    count += mark(marks, values, flags, first, min(end - first, (ulong)MARKS));
  }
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
  uchar marks[MARKS];
  for (ulong first = tile * TILE_LEN, next = bases[tile]; next < last && first < end;
       first += MARKS) {
    const ulong stop = next + mark(marks, values, flags, first, min(end - first, (ulong)MARKS));
    for (ulong k = 0; next < stop; next += marks[k++]) {
#if PLACES
      kept[next] = first + k;
#else
      kept[next] = values[first + k];
#endif
    }
  }
  if (tile == last_tile(len)) *count = last;
}
