// Adds every row to the table. Each work-group has a small table of its own in local memory, which
// takes the keys that it has room for and the values of the usual sizes. All else goes straight to
// the table of all keys, and so does the small table at the end.
//
// A slot has several copies of its counters where there is room, so that lanes with one key seldom
// meet.

#define LOCAL_TRIES 8

typedef struct {
  local RANK* ranks;
  local KEY_value *leasts, *greatests;
  local uint *marks, *counts;
  // The low and the high words of the cells.
  local uint *lows, *highs;
  RANK least;
  uint slots, copies, planes;
  int first_plane;
  // The sizes of the f32 values in the last of its planes, and the factor that makes pieces of
  // those.
  float smallest, beyond, scale;
  bool is_dense;
  ulong seed;
} Cache;

// The layout has the slots, a multiple of 2; the copies, a power of 2; the planes, and the first of
// them; and whether it is dense. The whole group calls this.
INLINE_ON_PTX Cache open_cache(local ulong* memory, ulong8 layout, const Table* table) {
  Cache cache;
  cache.slots = layout.s0, cache.copies = layout.s1, cache.planes = layout.s2;
  cache.first_plane = layout.s3, cache.is_dense = layout.s4;
  cache.least = table->least, cache.seed = table->seed;
  const int exponent = table->origin + 32 * (cache.first_plane + (int)cache.planes - 1);
  const bool is_normal = exponent > 23 && exponent + 32 < 255;
  cache.smallest = as_float(exponent << 23), cache.scale = as_float((277 - exponent) << 23);
  cache.beyond = is_normal ? as_float((exponent + 32) << 23) : 0;
  const uint counters = cache.slots * cache.copies;
  cache.ranks = (local RANK*)memory;
  cache.leasts = (local KEY_value*)(cache.ranks + (cache.is_dense ? 0 : cache.slots));
  cache.greatests = cache.leasts + LEASTS * counters;
  cache.marks = (local uint*)(cache.greatests + GREATESTS * counters);
  cache.counts = cache.marks + cache.slots;
  cache.lows = cache.counts + COUNTS * counters;
  cache.highs = cache.lows + cache.planes * counters;
  clear_locally((local uint*)memory, cache.highs + cache.planes * counters - (local uint*)memory);
  return cache;
}

INLINE uint find_in_cache(const Cache* cache, RANK rank) { FIND_HASHED(local, cache, LOCAL_TRIES); }

// The whole warp calls this.
INLINE uint hashed_in_cache(const Cache* cache, RANK rank) {
  const uint slot = find_in_cache(cache, rank);
  rejoin();
  return slot;
}

INLINE void carry_to_table(const Table* table, RANK rank, uint plane, long carry) {
  const uint slot = find_slot(table, rank);
  if (slot == NOWHERE) return fail_table(table);
  add_to_cell(table, slot, plane, carry);
}

// It tells whether the cell's low word was 0.
INLINE bool add_to_cached_cell(const Cache* cache, const Table* table, RANK rank, uint counter,
                               uint plane, long piece) {
  const uint cell = plane * cache->slots * cache->copies + counter;
  const uint low = add_locally(cache->lows + cell, (uint)piece);
  const int high = (int)(piece >> 32) + (low + (uint)piece < low);
  if (FLOAT_KEYS_value || high != 0) {
    const int before = add_locally(cache->highs + cell, high);
    const int carry = CARRY(before, high, (int)((uint)before + high));
    if (carry != 0) carry_to_table(table, rank, cache->first_plane + plane + 2, carry);
  }
  return low == 0;
}

// It tells whether the cache has taken the row.
INLINE bool add_to_cache(const Cache* cache, const Table* table, const Row* row, uint slot) {
  const uint plane = row->pieces[0] | row->pieces[1] ? row->plane - cache->first_plane : 0;
  if (slot == NOWHERE || (SUMS && plane > cache->planes - PIECES)) return false;
  const uint counter = slot * cache->copies + (item_id() & (cache->copies - 1));
  bool may_be_new = !COUNTS;
  if (COUNTS) count_locally(cache->counts + counter);
#if SUMS
  may_be_new &= add_to_cached_cell(cache, table, row->rank, counter, plane, row->pieces[0]);
  if (row->pieces[1] != 0)
    add_to_cached_cell(cache, table, row->rank, counter, plane + 1, row->pieces[1]);
#endif
  if (LEASTS) raise_to(local, cache->leasts + counter, least_entry(row->order));
  if (GREATESTS) raise_to(local, cache->greatests + counter, row->order);
  if (may_be_new || (SUMS && row->marks)) {
    const uint marks = IS_PRESENT | row->marks;
    if (marks & ~peek(local, uint, cache->marks + slot)) atomic_or(cache->marks + slot, marks);
  }
  return true;
}

// A row for the cache. Most f32 values need only a product and a conversion, which are exact.
INLINE_ON_PTX Row cached_row(const Cache* cache, const Table* table, ORDERED_key key,
                             ORDERED_value value) {
#if FLOAT_KEYS_value && PIECES == 1 && SUMS
  if (fabs(value) >= cache->smallest && fabs(value) < cache->beyond) {
    const long piece = (long)(value * cache->scale);
    return (Row){key_of_key(key),
                 key_of_value(value),
                 {piece, 0},
                 cache->first_plane + cache->planes - 1,
                 0};
  }
#endif
  return row_of(key, value, table->origin);
}

// Neighbours begin at different copies, which lie in different banks.
#define EACH_COPY(cache, slot)                                                         \
  for (uint copy = 0, counter;                                                         \
       counter = (slot) * (cache)->copies + ((copy + (slot)) & ((cache)->copies - 1)), \
            copy < (cache)->copies;                                                    \
       copy++)

INLINE void empty_slot(const Cache* cache, const Table* table, uint own) {
  uint count = 0;
  KEY_value least = 0, greatest = 0;
  EACH_COPY(cache, own) {
    if (COUNTS) count += cache->counts[counter];
    if (LEASTS) least = max(least, cache->leasts[counter]);
    if (GREATESTS) greatest = max(greatest, cache->greatests[counter]);
  }
  if (count == 0 && cache->marks[own] == 0) return;
  const uint slot = find_slot(table, rank_in(cache, own));
  if (slot == NOWHERE) return fail_table(table);
  mark_slot(table, slot, IS_PRESENT | cache->marks[own]);
  if (COUNTS) atomic_add(table->counts + slot, count);
  if (LEASTS) raise_to(global, table->leasts + slot, least);
  if (GREATESTS) raise_to(global, table->greatests + slot, greatest);
  long highs = 0;
  for (uint plane = 0; SUMS && plane <= cache->planes; plane++) {
    const uint first = plane * cache->slots * cache->copies;
    long piece = highs;
    highs = 0;
    if (plane < cache->planes) {
      EACH_COPY(cache, own)
      piece += cache->lows[first + counter], highs += (int)cache->highs[first + counter];
    }
    if (piece != 0) add_to_cell(table, slot, cache->first_plane + plane, piece);
  }
}

// Gives each row of a whole batch to the cache, and notes those that it has `missed`.
#define TRY_CACHE(slot_of_row)                                                         \
  EACH_OWN_PLACE {                                                                     \
    const uint slot = slot_of_row;                                                     \
    const Row row = cached_row(&cache, &table, FED(0), value_of(FED_VALUE));           \
    if (!add_to_cache(&cache, &table, &row, slot)) missed |= 1u << (step * WIDTH + k); \
    rejoin();                                                                          \
  }

GROUP_KERNEL void gather_rows(FEED_PARAMETERS, global void* memory, ulong8 table_layout,
                              ulong8 cache_layout, ulong share_len) {
  local ulong cache_memory[CACHE_WORDS];
  OPEN_FEED;
  const Table table = open_table(memory, table_layout);
  const Cache cache = open_cache(cache_memory, cache_layout, &table);
  const ulong first = group_id() * share_len, end = end_of_share(o, first, share_len);
  // The share's frequent keys get their slots first, wherever in it they come.
  for (uint draw = item_id(); !cache.is_dense && draw < 256; draw += GROUP_SIZE) {
    Step step;
    feed_one(o, &step, first + drawn_place(table.seed + draw, end - first));
    find_in_cache(&cache, key_of_key(step.output0.lane[0]));
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  for (ulong at = first, missing = 0; at < end; at += BATCH_LEN) {
    Step steps[LOADS];
    prefetch_batch(o, at + 2 * BATCH_LEN, end);
    const uint count = feed_batch(o, steps, at, end);
    uint missed = 0;
    if (count < BATCH_LEN) {
      EACH_OWN_PLACE missed |= (uint)(OWN_PLACE < count) << (step * WIDTH + k);
    } else if (cache.is_dense) {
      TRY_CACHE(dense_slot(&cache, key_of_key(FED(0))))
    } else {
      TRY_CACHE(hashed_in_cache(&cache, key_of_key(FED(0))))
    }
    if (!in_any_lane(missed != 0)) continue;
    if (missing++ % 8 == 0 && in_any_lane(peek(global, uint, table.has_failed) != 0)) break;
    EACH_OWN_PLACE {
      if (missed >> (step * WIDTH + k) & 1) {
        const Row row = fed_row(table.origin);
        add_to_table(&table, &row);
      }
      rejoin();
    }
  }
  report_faults(o);
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint slot = item_id(); slot < cache.slots; slot += GROUP_SIZE)
    empty_slot(&cache, &table, slot);
}

// The same without a cache, for a tile of rows that seldom repeat a key. With no local memory,
// twice as many work-items wait for their atomics at once.
GROUP_KERNEL void scatter_rows(FEED_PARAMETERS, global void* memory, ulong8 layout) {
  OPEN_FEED;
  const Table table = open_table(memory, layout);
  const ulong first = group_id() * TILE_LEN, end = end_of_share(o, first, TILE_LEN);
  for (ulong at = first; at < end; at += BATCH_LEN) {
    Step steps[LOADS];
    const uint count = feed_batch(o, steps, at, end);
    if (in_any_lane(peek(global, uint, table.has_failed) != 0)) break;
    EACH_OWN_PLACE {
      const Row row = fed_row(table.origin);
      if (OWN_PLACE < count) add_to_table(&table, &row);
      rejoin();
    }
  }
  report_faults(o);
}

// Lists the keys that are present, each with its slot, in any order. The table counts them.
GROUP_KERNEL void list_keys(global void* memory, ulong8 layout, global void* keys,
                            global void* slots) {
  local uint taken, base;
  const Table table = open_table(memory, layout);
  const ulong first = group_id() * TILE_LEN, end = min(first + TILE_LEN, (ulong)table.slots);
  clear_locally(&taken, 1);
  uint own = 0;
  for (ulong slot = first + item_id(); slot < end; slot += GROUP_SIZE)
    own += table.marks[slot] != 0;
  uint next = atomic_add(&taken, own);
  barrier(CLK_LOCAL_MEM_FENCE);
  if (item_id() == 0) base = atomic_add(table.found, taken);
  barrier(CLK_LOCAL_MEM_FENCE);
  next += base;
  for (ulong slot = first + item_id(); slot < end; slot += GROUP_SIZE) {
    if (table.marks[slot] == 0) continue;
    ((global KEY_key*)keys)[next] = bits_with_key_key(rank_in(&table, slot));
    ((global uint*)slots)[next++] = slot;
  }
}
