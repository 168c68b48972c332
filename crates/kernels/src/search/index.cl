// What the search kernels of both shapes share: the check, the index and a step down it.
//
// The array is level 0. Each level above holds the last key of every full node of FAN keys below,
// and is padded with the greatest key to one node more than its full ones. The index is the levels
// from 1 up, lowest first. A search counts the keys below its own, so it stays in bounds even if
// the array is not sorted.
//
// The host defines FAN_BITS, and CHECK_LEN: the elements that a work-group checks.

#define FAN (1 << FAN_BITS)
#define NODE PASTE(KEY, NODE_WIDTH)

ulong level_len(ulong len, uint level) { return len >> (FAN_BITS * level); }
ulong level_room(ulong len, uint level) { return (level_len(len, level) | (FAN - 1)) + 1; }

// Notes the first run of CHECK_LEN elements in which one is below the one before it.
GROUP_KERNEL void find_disorder(global const void* array, global uint* first_run, ulong len) {
  global const ORDERED* sorted = array;
  const ulong start = group_id() * CHECK_LEN, end = min(len, start + CHECK_LEN);
  uint falls = 0;
  for (ulong i = max(start, 1ul) + item_id(); i < end; i += GROUP_SIZE) {
    falls |= key_of(sorted[i]) < key_of(sorted[i - 1]);
  }
  if (falls) atomic_max(first_run, ~(uint)group_id());
}

// Fails the request with the place in that run.
CHUNK_KERNEL void report_disorder(global const void* array, global const uint* first_run,
                                  global uint* status) {
  global const ORDERED* sorted = array;
  if (*first_run == 0) return;
  ulong i = max((ulong) ~*first_run * CHECK_LEN, 1ul);
  while (key_of(sorted[i]) >= key_of(sorted[i - 1])) i++;
  status[0] = 1, status[1] = (uint)i, status[2] = (uint)(i >> 32);
}

// A work-item makes CHECK_LEN / GROUP_SIZE keys of the index.
GROUP_KERNEL void build_index(global const void* array, global void* all_levels, ulong len,
                              uint levels) {
  global const ORDERED* sorted = array;
  global KEY* index = all_levels;
  const ulong first = group_id() * CHECK_LEN;
  ulong start = 0;
  for (uint level = 1; level <= levels; level++) {
    const ulong end = min(start + level_room(len, level), first + CHECK_LEN);
    for (ulong place = max(start, first) + item_id(); place < end; place += GROUP_SIZE) {
      const ulong through = (place - start + 1) << (FAN_BITS * level);
      index[place] = through <= len ? key_of(sorted[through - 1]) : KEY_MAX;
    }
    start += level_room(len, level);
  }
}

uint count_in_node(NODE keys, KEY key) {
#if NODE_WIDTH == 16
  const PASTE(SIGNED_KEY, 16) below = keys < key;
  const PASTE(SIGNED_KEY, 8) eight = below.lo + below.hi;
#else
  const PASTE(SIGNED_KEY, 8) eight = keys < key;
#endif
  const PASTE(SIGNED_KEY, 4) four = eight.lo + eight.hi;
  return -(four.x + four.y + four.z + four.w);
}

// From the count of keys below `key` on one level, the count on the level under it.
ulong step_down(global const KEY* level, ulong node, KEY key) {
  return node * FAN + count_in_node(((global const NODE*)level)[node], key);
}

// The same, into the array.
ulong step_into_array(global const ORDERED* sorted, ulong len, ulong node, KEY key) {
  ulong below = node * FAN;
  if (below + FAN <= len) {
    const NODE bits = ((global const NODE*)sorted)[node];
    return below + count_in_node(KEY_OF(NODE, bits), key);
  }
  while (below < len && key_of(sorted[below]) < key) below++;
  return below;
}

#define WANTS_LOWER 1
#define WANTS_UPPER 2
#define WANTS_FOUND 4

#define SEARCH_PARAMETERS                                                               \
  ARRAY(all_keys), global void *all_lower, global void *all_upper, global uchar *found, \
      uint wants, ulong len

#define OPEN_SEARCH                                                          \
  global const ORDERED *sorted = array, *keys = start_of(ORDERED, all_keys); \
  const ulong count = len_of(ORDERED, all_keys);                             \
  global ulong *lower = all_lower, *upper = all_upper

bool is_at(global const ORDERED* sorted, ulong len, ulong place, KEY key) {
  return place < len && key_of(sorted[place]) == key;
}

// Without an index: a work-group a key, which cuts the range GROUP_SIZE + 1 ways in each of
// `steps`.
GROUP_KERNEL void search_few(global const void* array, SEARCH_PARAMETERS, uint steps) {
  OPEN_SEARCH;
  if (group_id() >= count) return;
  local uint counts[64][2];
  for (uint k = item_id(); k < 2 * steps; k += GROUP_SIZE) counts[k / 2][k % 2] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  const KEY key = key_of(keys[group_id()]);
  ulong below = 0, through = 0, stride = 1;
  for (uint step = 1; step < steps; step++) stride *= GROUP_SIZE + 1;
  for (uint step = 0; step < steps; step++, stride /= GROUP_SIZE + 1) {
    const ulong reach = (item_id() + 1) * stride - 1;
    if (below + reach < len && key_of(sorted[below + reach]) < key) atomic_inc(&counts[step][0]);
    if (through + reach < len && key_of(sorted[through + reach]) <= key)
      atomic_inc(&counts[step][1]);
    barrier(CLK_LOCAL_MEM_FENCE);
    below += counts[step][0] * stride;
    through += counts[step][1] * stride;
  }
  if (item_id() > 0) return;
  if (wants & WANTS_LOWER) lower[group_id()] = below;
  if (wants & WANTS_UPPER) upper[group_id()] = through;
  if (wants & WANTS_FOUND) found[group_id()] = below < through;
}
