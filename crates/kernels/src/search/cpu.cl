// Many keys on a CPU. A work-item takes `share` keys, in batches that go down the levels together,
// so that their cache misses overlap. The top level is less than a node.

#define BATCH 64

void fetch(global const void* node) {
#if defined(__x86_64__) || defined(__aarch64__)
  __builtin_prefetch((const void*)(size_t)node);
#endif
}

void count_below(global const ORDERED* sorted, global const KEY* index, ulong len, uint levels,
                 const KEY* keys, ulong* below, uint count) {
  for (uint k = 0; k < count; k++) below[k] = 0;
  for (uint level = 1; level < levels; level++) index += level_room(len, level);
  for (uint level = levels; level > 0; level--) {
    global const KEY* under =
        level > 1 ? index - level_room(len, level - 1) : (global const KEY*)sorted;
    for (uint k = 0; k < count; k++) {
      below[k] = step_down(index, below[k], keys[k]);
      fetch(under + below[k] * FAN);
    }
    index = under;
  }
  for (uint k = 0; k < count; k++) below[k] = step_into_array(sorted, len, below[k], keys[k]);
}

CHUNK_KERNEL void search_many(global const void* array, global const void* all_levels,
                              SEARCH_PARAMETERS, uint levels, uint share) {
  OPEN_SEARCH;
  global const KEY* index = all_levels;
  const ulong end = min(count, (group_id() + 1) * share);
  for (ulong begin = group_id() * share; begin < end; begin += BATCH) {
    const uint size = min(end - begin, (ulong)BATCH);
    KEY batch[BATCH];
    ulong below[BATCH];
    for (uint k = 0; k < size; k++) batch[k] = key_of(keys[begin + k]);
    if (wants != WANTS_UPPER) {
      count_below(sorted, index, len, levels, batch, below, size);
      for (uint k = 0; k < size; k++) {
        if (wants & WANTS_LOWER) lower[begin + k] = below[k];
        if (wants & WANTS_FOUND) found[begin + k] = is_at(sorted, len, below[k], batch[k]);
      }
    }
    if (wants & WANTS_UPPER) {
      for (uint k = 0; k < size; k++) batch[k]++;
      count_below(sorted, index, len, levels, batch, below, size);
      for (uint k = 0; k < size; k++) upper[begin + k] = batch[k] == 0 ? len : below[k];
    }
  }
}
