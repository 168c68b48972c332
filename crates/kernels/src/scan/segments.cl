// What the segmented scan's kernels of both shapes share.
//
// Segment i runs from offsets[i] to offsets[i + 1]. A tile looks after the offsets that end one of
// its elements: those from firsts[tile] up to firsts[tile + 1]. The offsets are checked as they are
// used, and no kernel leaves its tile whatever they hold.

#define BAD_OFFSETS 2

#define SEGMENT_RESULTS \
  global void *all_results, ulong start_bits, uint inclusive, uint checked, global uint *status

#define SEGMENT_PARAMETERS                                               \
  ARRAY(input), global const ulong *offsets, global const ulong *firsts, \
      global const ulong *bases, SEGMENT_RESULTS

#define OPEN_SEGMENTS                   \
  OPEN_VALUES(input);                   \
  global RESULT* results = all_results; \
  const RESULT start = start_result(start_bits)

void check_ends(global const ulong* offsets, ulong count, ulong len, global uint* status) {
  if (offsets[0] != 0 || offsets[count - 1] != len) atomic_or(status, BAD_OFFSETS);
}

kernel void find_firsts(global const ulong* offsets, global ulong* firsts, ulong count, ulong len,
                        ulong tiles, global uint* status) {
  const ulong tile = get_global_id(0);
  if (tile > tiles) return;
  ulong low = tile == tiles ? count : 0, high = tile == 0 ? 0 : count;
  while (low < high) {
    const ulong middle = low + (high - low) / 2;
    if (offsets[middle] <= tile * TILE_LEN) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  firsts[tile] = low;
  if (tile == 0) check_ends(offsets, count, len, status);
}

// How many of a tile's `count` elements lie before an offset; 0 if it is out of order.
uint end_in_tile(global const ulong* offsets, ulong index, ulong tile, uint count,
                 global uint* status) {
  const ulong offset = offsets[index], end = offset - tile * TILE_LEN;
  if (end <= count && offset >= offsets[sub_sat(index, 1ul)]) return end;
  atomic_or(status, BAD_OFFSETS);
  return 0;
}

// Where the part of a tile begins that comes after its last end.
uint tail_of_tile(global const ulong* offsets, global const ulong* firsts, ulong tile) {
  const ulong last = firsts[tile + 1];
  return last > firsts[tile] ? min(offsets[last - 1] - tile * TILE_LEN, (ulong)TILE_LEN) : 0;
}
