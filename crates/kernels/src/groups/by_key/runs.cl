// Finds the runs of sorted keys, and sums each exactly.
//
// A run belongs to the tile in which it begins. The rows of a tile that come before its first run
// are its lead. A first launch counts each tile's runs and sums its lead, and the second adds to a
// tile's last run the leads that follow it.
//
// One work-item sums a short run. The last run and the long ones are shared: each work-item adds
// its own rows of those to a tally in local memory.
//
// The host defines ROW_LEN; PLANES; and LONG_RUN, the least length of a long run.

#define TILE_LEN (GROUP_SIZE * ROW_LEN)

// The exponent's field of the least values.
#define ORIGIN 1

// A tally is words: the marks, the rows, and the two halves of each cell.
#define TALLY_WORDS (2 + 2 * PLANES)
#define LAST_TALLY (TILE_LEN / LONG_RUN)

#define ADD_TALLY(sum, tally)                                                           \
  (sum)->marks |= (tally)[0], (sum)->rows += (tally)[1];                                \
  PARTLY_UNROLL_ON_PTX for (uint plane = 0; SUMS && plane < PLANES; plane++) {          \
    add_to_plane(sum, plane, upsample((tally)[3 + 2 * plane], (tally)[2 + 2 * plane])); \
  }

INLINE void add_to_tally(local uint* tally, const Exact* sum) {
  if (sum->marks) atomic_or(tally, sum->marks);
  if (COUNTS && sum->rows) add_locally(tally + 1, (uint)sum->rows);
  ROLLED_ON_PTX for (int plane = sum->low; plane < sum->high; plane++) {
    const ulong cell = sum->cells[plane];
    const uint low = add_locally(tally + 2 + 2 * plane, (uint)cell);
    const uint high = (uint)(cell >> 32) + (low + (uint)cell < low);
    if (high != 0) add_locally(tally + 3 + 2 * plane, high);
  }
}

INLINE void add_rows(Exact* sum, global const INPUT* values, uint from, uint to) {
  sum->rows += to - from;
  ROLLED_ON_PTX for (uint place = from; SUMS && place < to; place++) {
    const Row row = row_of(0, value_of(values[place]), ORIGIN);
    add_row(sum, &row);
  }
}

// Names the tile, with its `count` keys and values, and this work-item's places in it.
#define OPEN_TILE                                                                          \
  const ulong len = len_of(ORDERED_key, all_keys), tile = group_id();                      \
  global const ORDERED_key* keys = start_of(ORDERED_key, all_keys) + tile * TILE_LEN;      \
  global const INPUT* values = start_of(INPUT, all_values) + HAS_VALUES * tile * TILE_LEN; \
  const uint count = len_of_tile(tile, len), from = min(item_id() * ROW_LEN, count);       \
  const uint to = min(from + ROW_LEN, count)

#define begins_run(place) \
  ((tile | (place)) == 0 || key_of_key(keys[place]) != key_of_key(keys[(long)(place)-1]))

#define EACH_OWN_ROW \
  UNROLL_ON_PTX for (uint k = 0, place = from; k < ROW_LEN; k++, place++) if (place < to)

// Asks the nearest cache for a work-item's values, while it looks at their keys.
INLINE void prefetch_rows(global const INPUT* values, uint from, uint to) {
#if PTX && SUMS
  if (from < to) asm volatile("prefetch.global.L1 [%0];" ::"l"(values + from));
#endif
}

GROUP_KERNEL void count_runs(ARRAY(all_keys), ARRAY(all_values), global void* run_counts,
                             global void* leads) {
  local uint tally[TALLY_WORDS + 1];
  OPEN_TILE;
  prefetch_rows(values, from, to);
  uint runs = 0, lead_end = from;
  EACH_OWN_ROW {
    runs += begins_run(place);
    lead_end += tile > 0 && key_of_key(keys[place]) == key_of_key(keys[-1]);
  }
  clear_locally(tally, TALLY_WORDS + 1);
  if (runs > 0) add_locally(tally + TALLY_WORDS, runs);
  OPEN_EXACT(sum);
  add_rows(&sum, values, from, lead_end);
  add_to_tally(tally, &sum);
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint word = item_id(); word < TALLY_WORDS; word += GROUP_SIZE)
    ((global uint*)leads)[tile * TALLY_WORDS + word] = tally[word];
  if (item_id() == 0) ((global uint*)run_counts)[tile] = tally[TALLY_WORDS];
}

// A run of one usual value is its own sum, which spares a CPU the branches of an exact one. This
// tells whether it has written the results.
#if CPU && SUMS
INLINE bool finish_single(ORDERED_value value, Results results, ulong group) {
#if FLOAT_KEYS_value
  if (!isnormal(value)) return false;
#endif
  if (results.sums) results.sums[group] = value;
  if (results.counts) results.counts[group] = 1;
  if (results.means) results.means[group] = value;
  return true;
}
#endif

// A result, with the place for its length. Both are null if it is not wanted.
#define COUNTED(name) global void *name, global void *name##_len

// The counts of the tiles' runs are their exclusive sums if they `are_scanned`. One tile needs no
// counts and no leads.
GROUP_KERNEL void finish_runs(ARRAY(all_keys), ARRAY(all_values), ARRAY(run_counts), ARRAY(leads),
                              ulong are_scanned, COUNTED(distinct), COUNTED(starts), COUNTED(sums),
                              COUNTED(counts), COUNTED(means), global uint* status) {
  local uint tallies[(LAST_TALLY + 1) * TALLY_WORDS];
  local ushort heads[TILE_LEN + 1];
  local ACC lanes[GROUP_SIZE], warps[WARPS];
  OPEN_TILE;
  prefetch_rows(values, from, to);
  const ulong tiles = last_tile(len) + 1;
  uint own = 0, earlier = 0;
  EACH_OWN_ROW own += begins_run(place);
  if (are_scanned) {
    earlier = item_id() == 0 ? start_of(uint, run_counts)[tile] : 0;
  } else {
    PARTLY_UNROLL_ON_PTX for (uint other = item_id(); other < tile; other += GROUP_SIZE) {
      earlier += start_of(uint, run_counts)[other];
    }
  }
  clear_locally(tallies, (LAST_TALLY + 1) * TALLY_WORDS);
  const GroupScan scan = group_scan(upsample(earlier, own), lanes, warps);
  const uint runs = (uint)scan.total, base = scan.total >> 32, before = scan.warps + scan.lanes;
  uint next = before;
  EACH_OWN_ROW if (begins_run(place)) heads[next++] = place;
  if (item_id() == 0) heads[runs] = count;
  barrier(CLK_LOCAL_MEM_FENCE);

#define is_shared(run) ((run) + 1 == runs || heads[(run) + 1] - heads[run] >= LONG_RUN)
#define tally_of(run) \
  (tallies + ((run) + 1 == runs ? LAST_TALLY : heads[run] / LONG_RUN) * TALLY_WORDS)
  for (uint run = sub_sat(before, 1u); run < next; run++) {
    if (!is_shared(run)) continue;
    OPEN_EXACT(sum);
    const uint start = clamp((uint)heads[run], from, to);
    add_rows(&sum, values, start, clamp((uint)heads[run + 1], start, to));
    add_to_tally(tally_of(run), &sum);
  }
  OPEN_EXACT(rest);
  for (ulong ahead = 1 + item_id(); runs > 0 && tile + ahead < tiles; ahead += GROUP_SIZE) {
    if (key_of_key(keys[ahead * TILE_LEN]) != key_of_key(keys[TILE_LEN - 1])) break;
    ADD_TALLY(&rest, start_of(uint, leads) + (tile + ahead) * TALLY_WORDS)
  }
  add_to_tally(tallies + LAST_TALLY * TALLY_WORDS, &rest);
  barrier(CLK_LOCAL_MEM_FENCE);

  for (uint run = item_id(); run < runs; run += GROUP_SIZE) {
    const KEY_key rank = key_of_key(keys[heads[run]]);
    ((global KEY_key*)distinct)[base + run] = bits_with_key_key(rank);
    if (starts) ((global ulong*)starts)[base + run] = tile * TILE_LEN + heads[run];
#if CPU && SUMS
    const bool is_single = !is_shared(run) && heads[run + 1] - heads[run] == 1;
    if (is_single && finish_single(value_of(values[heads[run]]),
                                   (Results){sums, counts, means, status}, base + run))
      continue;
#endif
    OPEN_EXACT(sum);
    if (is_shared(run)) {
      local const uint* tally = tally_of(run);
      ADD_TALLY(&sum, tally)
    } else {
      add_rows(&sum, values, heads[run], heads[run + 1]);
    }
    finish_sum(&sum, ORIGIN, rank, (Results){sums, counts, means, status}, base + run);
  }
#define SET_LEN(name) \
  if (name##_len) *(global ulong*)name##_len = base + runs
  if (tile + 1 == tiles && item_id() == 0) {
    SET_LEN(distinct);
    SET_LEN(starts);
    SET_LEN(sums);
    SET_LEN(counts);
    SET_LEN(means);
  }
}
