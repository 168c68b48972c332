// Selection for GPUs. A work-item marks a row of the tile, and the group closes up what is
// marked.

// Bit k says whether the kth of `count` flags is set.
uint marks_of_flags(global const uchar* flags, uint count) {
  uint marks = 0;
  if (count == ROW_LEN && (size_t)flags % 8 == 0) {
    UNROLL_ON_PTX for (uint word = 0; word < ROW_LEN / 8; word++) {
      const union {
        uint2 bits;
        uchar flags[8];
      } eight = {((global const uint2*)flags)[word]};
      UNROLL for (uint k = 0; k < 8; k++) marks |= (uint)(eight.flags[k] != 0) << (8 * word + k);
    }
  } else {
    for (uint k = 0; k < count; k++) marks |= (uint)(flags[k] != 0) << k;
  }
  return marks;
}

// Loads a tile, and takes this work-item's row out of it.
INLINE_ON_PTX void mark_row(Row* row, global const STORED* values, global const uchar* flags,
                            ulong tile, ulong len, local uint4* rows) {
  const ulong first = tile * TILE_LEN + item_id() * ROW_LEN;
  const uint count = (uint)min(sub_sat(len, first), (ulong)ROW_LEN);
  const uint flagged = BY_FLAG ? marks_of_flags(flags + first, count) : 0;
  VALUE before = value_before(values, count > 0 ? first : 0);
  load_tile(rows, values + tile * TILE_LEN, len_of_tile(tile, len));
  row->marks = 0;
  UNROLL_ON_PTX for (uint v = 0; v < VECTORS; v++) {
    row->vectors[v].bits = own_values(rows)[v];
    UNROLL for (uint lane = 0; lane < VALUES_PER_VECTOR; lane++) {
      const uint k = v * VALUES_PER_VECTOR + lane;
      const VALUE x = row->vectors[v].values[lane];
      if (k < count && is_kept(x, before, flagged >> k & 1, first + k)) row->marks |= 1u << k;
      before = x;
    }
  }
}

GROUP_KERNEL void count_kept(SELECT_PARAMETERS, global void* counts) {
  OPEN_SELECTION;
  if (group_id() > last_tile(len)) return;
  local uint4 rows[TILE_VECTORS];
  local ACC scratch[GROUP_SIZE], warps[WARPS];
  Row row;
  mark_row(&row, values, flags, group_id(), len, rows);
  const GroupScan scan = group_scan(popcount(row.marks), scratch, warps);
  if (item_id() == 0) ((global ulong*)counts)[group_id()] = scan.total;
}

GROUP_KERNEL void write_kept(SELECT_PARAMETERS, global const void* bases, global void* kept,
                             global ulong* count) {
  OPEN_SELECTION;
  if (group_id() > last_tile(len)) return;
  local uint4 rows[TILE_VECTORS];
  local ACC scratch[GROUP_SIZE], warps[WARPS];
  Row row;
  mark_row(&row, values, flags, group_id(), len, rows);
  const GroupScan scan = group_scan(popcount(row.marks), scratch, warps);
  close_up(&row, scan.warps + scan.lanes, rows);
  barrier(CLK_LOCAL_MEM_FENCE);
  store_kept(kept, count, group_id(), len, ((global const ulong*)bases)[group_id()],
             (uint)scan.total, rows);
}

#if PLACES

// Writes the first value of each run that starts in this tile, and the length of the run before it.
// `open` values before the tile belong to the run that is under way.
void store_runs(global KEY* firsts, global ulong* lengths, global const KEY* values, uint held,
                bool is_last, ulong base, ulong open, uint total, local uint4* rows) {
  PARTLY_UNROLL_ON_PTX for (uint k = item_id(); k < total + is_last; k += GROUP_SIZE) {
    const uint end = k < total ? staged(rows, k) : held;
    if (k < total) firsts[base + k] = values[end];
    if (base + k > 0) lengths[base + k - 1] = k > 0 ? end - staged(rows, k - 1) : open + end;
  }
}

// Runs look back twice, and have a second count for their lengths.
#define ONE_PASS_RESULTS \
  global void *kept, global ulong *count, global void *lengths, global ulong *same_count
#else
#define ONE_PASS_RESULTS global void *kept, global ulong *count
#endif

GROUP_KERNEL void select_one_pass(SELECT_PARAMETERS, global uint* states, uint generation,
                                  ONE_PASS_RESULTS) {
  OPEN_SELECTION;
  local uint4 rows[TILE_VECTORS];
  local ACC scratch[GROUP_SIZE], warps[WARPS], answer;
  local uint ticket;
  const ulong tiles = (max_len_of(STORED, input) - 1) / TILE_LEN + 1;
  const ulong tile = claim_tile(states, tiles, &ticket);
  if (tile > last_tile(len)) return;
  prefetch_tile(values, tile + PREFETCH_TILES, len);
  Row row;
  mark_row(&row, values, flags, tile, len, rows);
  const GroupScan scan = group_scan(popcount(row.marks), scratch, warps);
  // This comes first, so that the row's registers are free during the look-back.
  close_up(&row, scan.warps + scan.lanes, rows);
  const ulong base = look_back(states, tile, generation, 0, scan.total, false, scratch, &answer);
  const uint total = scan.total;
#if PLACES
  local ACC open_before;
  const uint held = len_of_tile(tile, len), tail = held - (total > 0 ? staged(rows, total - 1) : 0);
  const ulong open = look_back(state_of(states, tiles), tile, generation, 0, tail, total > 0,
                               scratch, &open_before);
  const bool is_last = tile == last_tile(len);
  store_runs(kept, lengths, (global const KEY*)values + tile * TILE_LEN, held, is_last, base, open,
             total, rows);
  if (item_id() == 0 && is_last) *count = *same_count = base + total;
#else
  store_kept(kept, count, tile, len, base, total, rows);
#endif
}
