// Many keys on a GPU. Each work-group holds level `levels` in local memory, as a binary tree in
// breadth-first order so that the first steps meet no bank conflicts, and takes `share` keys.

typedef struct {
  global const ORDERED* sorted;
  global const KEY* top_level;
  local KEY* tree;
  ulong len;
  uint levels, depth;
} Haystack;

// Place 0 of the tree holds the one key more that fills a power of two.
uint rank_in_tree(uint place, uint depth) {
  const uint row = 31 - clz(place | 1);
  return place == 0 ? (1 << depth) - 1 : ((2 * (place - (1 << row)) + 1) << (depth - 1 - row)) - 1;
}

ulong count_below(Haystack hay, KEY key) {
  uint place = 1;
  for (uint row = 0; row < hay.depth; row++) place = 2 * place + (hay.tree[place] < key);
  ulong below = place - (1 << hay.depth) + (hay.tree[0] < key);
  global const KEY* keys = hay.top_level;
  for (uint level = hay.levels; level > 1; level--) {
    keys -= level_room(hay.len, level - 1);
    below = step_down(keys, below, key);
  }
  return hay.levels > 0 ? step_into_array(hay.sorted, hay.len, below, key) : below;
}

GROUP_KERNEL void search_many(global const void* array, global const void* all_levels,
                              SEARCH_PARAMETERS, uint levels, uint share) {
  OPEN_SEARCH;
  global const KEY* index = all_levels;
  local KEY tree[LONGEST_TOP];
  const uint top_len = level_len(len, levels), depth = 32 - clz(max(top_len, 2u) - 1);
  for (uint level = 1; level < levels; level++) index += level_room(len, level);
  PARTLY_UNROLL_ON_PTX for (uint place = item_id(); place < 1 << depth; place += GROUP_SIZE) {
    const uint rank = rank_in_tree(place, depth);
    tree[place] = rank >= top_len ? KEY_MAX : levels > 0 ? index[rank] : key_of(sorted[rank]);
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  const Haystack hay = {sorted, index, tree, len, levels, depth};
  const ulong end = min(count, (group_id() + 1) * share);
  for (ulong i = group_id() * share + item_id(); i < end; i += GROUP_SIZE) {
    const KEY key = key_of(keys[i]);
    const ulong below = count_below(hay, key);
    if (wants & WANTS_LOWER) lower[i] = below;
    if (wants == WANTS_LOWER) continue;
    const bool is_found = is_at(sorted, len, below, key);
    if (wants & WANTS_FOUND) found[i] = is_found;
    if (wants & WANTS_UPPER)
      upper[i] = !is_found ? below : key == KEY_MAX ? len : count_below(hay, key + 1);
  }
}
