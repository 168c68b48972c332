// The total of any range of a tile, by one work-item. On a GPU it takes the totals of whole rows,
// and of whole blocks of rows, from local memory. So a long range costs little more than a short
// one.

#define BLOCK_ROWS 16
#define BLOCKS (GROUP_SIZE / BLOCK_ROWS)
#define ROW_LEN (TILE_LEN / GROUP_SIZE)

// A gap after every 32 values puts rows, and segments of even lengths, in different banks.
#define padded(place) (CPU ? (place) : (place) + (place) / 32)

typedef struct {
  Total rows[GROUP_SIZE], blocks[BLOCKS + 1];
} Tree;

// The whole group calls this, each work-item with the total of its row.
INLINE void build_tree(local Tree* tree, Total own) {
  tree->rows[item_id()] = own;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (item_id() < BLOCKS) {
    Total block = NO_TOTAL;
    UNROLL_ON_PTX for (uint row = 0; row < BLOCK_ROWS; row++) {
      block = merged(block, tree->rows[item_id() * BLOCK_ROWS + (row + item_id()) % BLOCK_ROWS]);
    }
    tree->blocks[item_id()] = block;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
}

// The whole runs of `unit` places in a range, as the first and the end of their places.
INLINE uint2 whole_runs(uint from, uint to, uint unit) {
  const uint first = (from + unit - 1) / unit * unit, end = to / unit * unit;
  return first < end ? (uint2)(first, end) : (uint2)(to, to);
}

INLINE Total with_totals(Total total, local const Total* totals, uint from, uint to) {
  PARTLY_UNROLL_ON_PTX for (uint k = from; k < to; k++) total = merged(total, totals[k]);
  return total;
}

INLINE Total total_of_rows(local const Tree* tree, uint from, uint to) {
  const uint2 whole = whole_runs(from, to, BLOCK_ROWS);
  Total total = with_totals(NO_TOTAL, tree->rows, from, whole.x);
  total = with_totals(total, tree->blocks, whole.x / BLOCK_ROWS, whole.y / BLOCK_ROWS);
  return with_totals(total, tree->rows, whole.y, to);
}

INLINE void take_range(Run* run, local const VALUE_fold* values, uint from, uint to) {
  PARTLY_UNROLL_ON_PTX for (uint place = from; place < to; place++)
      take(run, values[padded(place)]);
}

INLINE Total total_of_range(local const VALUE_fold* values, local const Tree* tree, uint from,
                            uint to) {
  Run run;
  start_run(&run);
  Total total = NO_TOTAL;
#if CPU
  // Several runs, so that an addition does not wait for the one before it.
  if (to - from >= 32) {
    Run runs[8];
    UNROLL for (uint k = 0; k < 8; k++) start_run(runs + k);
    for (; from + 8 <= to; from += 8) {
      UNROLL for (uint k = 0; k < 8; k++) take(runs + k, values[from + k]);
    }
    UNROLL for (uint k = 0; k < 8; k++) total = merged(total, total_of(runs + k));
  }
#else
  const uint2 whole = whole_runs(from, to, ROW_LEN);
  if (whole.x < whole.y) {
    total = total_of_rows(tree, whole.x / ROW_LEN, whole.y / ROW_LEN);
    take_range(&run, values, whole.y, to);
    to = whole.x;
  }
#endif
  take_range(&run, values, from, to);
  return merged(total, total_of(&run));
}

// Fills local memory with the tile that begins at `first`. The whole group calls this.
INLINE void stage_tile(Operands* o, local VALUE_fold* values, local Tree* tree, ulong first,
                       ulong end) {
  for (uint at = 0; at < TILE_LEN; at += BATCH_LEN) {
    if (CPU && first + at >= end) break;
    Step steps[LOADS];
    feed_batch(o, steps, first + at, end);
    EACH_OWN_PLACE values[padded(at + OWN_PLACE)] = widened(FED(0));
  }
#if !CPU
  barrier(CLK_LOCAL_MEM_FENCE);
  Run run;
  start_run(&run);
  UNROLL_ON_PTX for (uint k = 0; k < ROW_LEN; k++)
      take(&run, values[padded(item_id() * ROW_LEN) + k]);
  build_tree(tree, total_of(&run));
#endif
}
