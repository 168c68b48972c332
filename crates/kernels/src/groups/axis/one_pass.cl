// A scan down each column in one pass, with look-back. A work-group takes a tile of WARP_SIZE
// columns, and each of its warps OWN_ROWS rows of those. Every column of a tile has a state of its
// own, and one work-item looks back for it.

#define TILE_ROWS (WARPS * OWN_ROWS)

// How many earlier tiles a column looks at. It waits until one of those has its prefix.
#define LOOKED_AT 6

#if !PTX
uint peek(global uint* state, ACC* value) {
  const uint tag = atomic_or(state, 0);
  *value = published(state, tag);
  return tag;
}
#endif

// The fold of the tiles above this one, whose states lie `stride` words apart. A left fold from any
// prefix gives the same bits, so timing cannot change the result.
INLINE ACC fold_tiles_above(global uint* state, ulong stride, ulong above, uint generation) {
  for (;;) {
    ACC totals[LOOKED_AT], before = IDENTITY;
    uint tags[LOOKED_AT];
    UNROLL for (uint k = 0; k < LOOKED_AT; k++) {
      tags[k] = peek(state - min((ulong)LOOKED_AT - k, above) * stride, totals + k);
    }
    bool is_known = false;
    UNROLL for (uint k = 0; k < LOOKED_AT; k++) {
      const bool is_prefix = tags[k] == PREFIX_TAG(generation);
      before = is_prefix ? totals[k] : combine(before, totals[k]);
      is_known = is_prefix || (is_known && tags[k] == TOTAL_TAG(generation));
    }
    if (is_known) return before;
  }
}

GROUP_KERNEL void scan_columns(ARRAY(input), global void* all_results, ulong rows, ulong columns,
                               ulong start, global void* states, uint generation,
                               global uint* status) {
  local STORED held[OWN_ROWS][GROUP_SIZE];
  local ACC totals[WARPS][WARP_SIZE], bases[WARP_SIZE];
  local uint ticket;
  const ulong across = (columns + WARP_SIZE - 1) / WARP_SIZE;
  const ulong tile = claim_tile(states, across * ((rows + TILE_ROWS - 1) / TILE_ROWS), &ticket);
  const ulong above = tile / across, column = tile % across * WARP_SIZE + lane_id();
  const ulong first_row = above * TILE_ROWS + warp_id() * OWN_ROWS;
  const uint count = column < columns ? min(sub_sat(rows, first_row), (ulong)OWN_ROWS) : 0;
  global const STORED* values = start_of(STORED, input) + first_row * columns + column;
  global RESULT* results = (global RESULT*)all_results + first_row * columns + column;

  STORED loaded[OWN_ROWS];
  UNROLL_ON_PTX for (uint row = 0; row < OWN_ROWS; row++, values += columns) {
    loaded[row] = row < count ? *values : 0;
  }
  ACC own = IDENTITY;
  UNROLL_ON_PTX for (uint row = 0; row < OWN_ROWS; row++) {
    held[row][item_id()] = loaded[row];
    if (row < count) own = combine(own, to_acc(widened(loaded[row])));
  }
  totals[warp_id()][lane_id()] = own;
  barrier(CLK_LOCAL_MEM_FENCE);
  ACC earlier = IDENTITY;
  for (uint warp = 0; warp < warp_id(); warp++) earlier = combine(earlier, totals[warp][lane_id()]);
  if (warp_id() == WARPS - 1 && column < columns) {
    global uint* state = state_of(states, above * columns + column);
    const ACC total = combine(earlier, own);
    ACC base = from_start(start);
    if (above > 0) {
      publish(state, TOTAL_TAG(generation), to_bits(total));
      base = fold_tiles_above(state, columns * STATE_WORDS, above, generation);
    }
    publish(state, PREFIX_TAG(generation), to_bits(combine(base, total)));
    bases[lane_id()] = base;
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  const ACC base = count > 0 ? bases[lane_id()] : IDENTITY;
  const uint last = min(rows - 1 - first_row, (ulong)OWN_ROWS);
  RESULT before = to_result(combine(base, earlier));
  bool has_overflowed = false;
  own = IDENTITY;
  PARTLY_UNROLL_ON_PTX for (uint row = 0; row < count; row++, results += columns) {
    const VALUE x = widened(held[row][item_id()]);
    own = combine(own, to_acc(x));
    const RESULT after = to_result(combine(base, combine(earlier, own)));
    *results = shown(before, x, after, row == last, &has_overflowed), before = after;
  }
  if (has_overflowed) atomic_or(status, 1);
}
