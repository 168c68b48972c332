// What the search kernels of both shapes share: the check, the index and a step down it.
//
// The array is level 0. Each level above holds the last key of every full node of FAN keys below,
// and is padded with the greatest key to one node more than its full ones. The index is the levels
// from 1 up, lowest first, to one that is less than a node. A search counts the keys below its own,
// so it stays in bounds even if the array is not sorted.
//
// The host defines FAN_BITS, and CHECK_LEN: the elements that a work-group checks.

#define FAN (1 << FAN_BITS)
#define NODE PASTE(KEY, NODE_WIDTH)

ulong level_len(ulong len, uint level) { return len >> (FAN_BITS * level); }
ulong level_room(ulong len, uint level) { return (level_len(len, level) | (FAN - 1)) + 1; }

// Whether one of this work-item's elements in the run from `start` is below the one before it.
bool has_fall(global const ORDERED* sorted, ulong len, ulong start) {
  const ulong end = min(len, start + CHECK_LEN);
  uint falls = 0;
  PARTLY_UNROLL_ON_PTX for (ulong i = max(start, 1ul) + item_id(); i < end; i += GROUP_SIZE) {
    falls |= key_of(sorted[i]) < key_of(sorted[i - 1]);
  }
  return falls;
}

// Notes the first run of CHECK_LEN elements that has such an element.
GROUP_KERNEL void find_disorder(global const void* array, global uint* first_run, ulong len) {
  if (has_fall(array, len, group_id() * CHECK_LEN)) atomic_max(first_run, ~(uint)group_id());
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

#if PTX && KEY_BYTES == 8

// Each 16 bytes of a node take a load of their own, so one key first tells which half to load.
#define COUNT_IN_NODE(node, key, keys_of)                        \
  const KEY fourth = ((global const KEY*)(node))[3];             \
  const uint half_node = keys_of(KEY, fourth) < key;             \
  const ulong4 bits = ((global const ulong4*)(node))[half_node]; \
  const long4 lower = keys_of(ulong4, bits) < key;               \
  const uint count = 4 * half_node - (lower.x + lower.y + lower.z + lower.w)

#else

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

#define COUNT_IN_NODE(node, key, keys_of) \
  const NODE bits = *(node);              \
  const uint count = count_in_node(keys_of(NODE, bits), key)

#endif

#define AS_THEY_ARE(type, keys) (keys)

// From the count of keys below `key` on one level, the count on the level under it.
ulong step_down(global const KEY* level, ulong node, KEY key) {
  COUNT_IN_NODE((global const NODE*)level + node, key, AS_THEY_ARE);
  return node * FAN + count;
}

// The same, into the array.
ulong step_into_array(global const ORDERED* sorted, ulong len, ulong node, KEY key) {
  ulong below = node * FAN;
  if (below + FAN <= len) {
    COUNT_IN_NODE((global const NODE*)sorted + node, key, KEY_OF);
    return below + count;
  }
  while (below < len && key_of(sorted[below]) < key) below++;
  return below;
}

#define WANTS_LOWER 1
#define WANTS_UPPER 2
#define WANTS_FOUND 4

// `first` takes the one answer that is wanted. With both bounds, `second` takes the upper.
#define SEARCH_PARAMETERS \
  ARRAY(all_keys), global void *first, global void *second, uint wants, ulong len

#define OPEN_SEARCH                                                            \
  global const ORDERED *sorted = array, *keys = start_of(ORDERED, all_keys);   \
  const ulong count = len_of(ORDERED, all_keys);                               \
  global ulong *lower = first, *upper = wants == WANTS_UPPER ? first : second; \
  global uchar* found = first

bool is_at(global const ORDERED* sorted, ulong len, ulong place, KEY key) {
  return place < len && key_of(sorted[place]) == key;
}

// The check and both bounds in one launch, with no index, for fewer than 2^32 elements. The first
// work-groups bisect for so many `keys_a_group`, and the others check. The status names the first
// place that is out of order.
GROUP_KERNEL void search_once(global const void* array, SEARCH_PARAMETERS, uint keys_a_group,
                              uint searching, global uint* status) {
  OPEN_SEARCH;
  if (group_id() >= searching) {
    const ulong start = (group_id() - searching) * CHECK_LEN;
    if (!has_fall(sorted, len, start)) return;
    ulong i = max(start, 1ul) + item_id();
    while (key_of(sorted[i]) >= key_of(sorted[i - 1])) i += GROUP_SIZE;
    atomic_max(status, ~(uint)i);
    return;
  }
  const ulong end = min(count, (group_id() + 1) * keys_a_group);
  for (ulong i = group_id() * keys_a_group + item_id(); i < end; i += GROUP_SIZE) {
    const KEY key = key_of(keys[i]);
    uint below = 0, through = 0;
    for (uint left = len; left > 0; left /= 2) {
      below += key_of(sorted[below + (left - 1) / 2]) < key ? left - left / 2 : 0;
      through += key_of(sorted[through + (left - 1) / 2]) <= key ? left - left / 2 : 0;
    }
    lower[i] = below, upper[i] = through;
  }
}
