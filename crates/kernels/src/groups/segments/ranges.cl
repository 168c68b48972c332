// The total of any range of a tile, by one work-item. On a GPU it takes the totals of whole rows,
// and of whole blocks of rows, from local memory. So a long range costs little more than a short
// one.

#define BLOCK_ROWS 16
#define BLOCKS (GROUP_SIZE / BLOCK_ROWS)
#define ROW_LEN (TILE_LEN / GROUP_SIZE)
#define SHORT_RANGE 32

// A gap after every 32 values puts rows, and segments of even lengths, in different banks.
#define padded(place) (CPU ? (place) : (place) + (place) / 32)

typedef struct {
  // Each block of rows ends in a gap, for the same reason.
  Total rows[GROUP_SIZE + BLOCKS], blocks[BLOCKS + 1];
} Tree;

// The whole group calls this, each work-item with the total of its row.
INLINE void build_tree(local Tree* tree, Total own) {
  tree->rows[item_id() + item_id() / BLOCK_ROWS] = own;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (item_id() < BLOCKS) {
    Total block = NO_TOTAL;
    UNROLL_ON_PTX for (uint row = 0; row < BLOCK_ROWS; row++) {
      block = merged(block, tree->rows[item_id() * (BLOCK_ROWS + 1) + row]);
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

// Runs a statement for each k below a `count` of at most `most`. On NVIDIA that is straight code,
// whose loads overlap.
#define EACH_BELOW(count, most) \
  UNROLL_ON_PTX for (uint k = 0; k < (PTX ? (most) : (count)); k++) if (k < (count))

INLINE Total total_of_rows(local const Tree* tree, uint from, uint to) {
  // The rows at either end lie within one block each.
  const uint first = min((from + BLOCK_ROWS - 1) / BLOCK_ROWS * BLOCK_ROWS, to);
  const uint end = max(to / BLOCK_ROWS * BLOCK_ROWS, first);
  Total total = NO_TOTAL;
  EACH_BELOW(first - from, BLOCK_ROWS - 1) {
    total = merged(total, tree->rows[from + from / BLOCK_ROWS + k]);
  }
  EACH_BELOW((end - first) / BLOCK_ROWS, BLOCKS) {
    total = merged(total, tree->blocks[first / BLOCK_ROWS + k]);
  }
  EACH_BELOW(to - end, BLOCK_ROWS - 1) {
    total = merged(total, tree->rows[end + end / BLOCK_ROWS + k]);
  }
  return total;
}

INLINE void take_range(Run* run, local const VALUE_fold* values, uint from, uint to) {
  PARTLY_UNROLL_ON_PTX for (uint place = from; place < to; place++)
      take(run, values[padded(place)]);
}

INLINE Total total_of_short_range(local const VALUE_fold* values, uint from, uint to) {
  Run run;
  start_run(&run);
  take_range(&run, values, from, to);
  return total_of(&run);
}

// A range of SHORT_RANGE values or more needs the tree.
INLINE Total total_of_range(local const VALUE_fold* values, local const Tree* tree, uint from,
                            uint to) {
  if (to - from < SHORT_RANGE) return total_of_short_range(values, from, to);
  Run run;
  start_run(&run);
#if CPU
  // Several runs, so that an addition does not wait for the one before it.
  Run runs[8];
  UNROLL for (uint k = 0; k < 8; k++) start_run(runs + k);
  for (; from + 8 <= to; from += 8) {
    UNROLL for (uint k = 0; k < 8; k++) take(runs + k, values[from + k]);
  }
  Total total = NO_TOTAL;
  UNROLL for (uint k = 0; k < 8; k++) total = merged(total, total_of(runs + k));
  take_range(&run, values, from, to);
#else
  // The values at either end lie within one row each.
  const uint2 whole = whole_runs(from, to, ROW_LEN);
  const Total total = total_of_rows(tree, whole.x / ROW_LEN, whole.y / ROW_LEN);
  EACH_BELOW(whole.x - from, ROW_LEN - 1) take(&run, values[padded(from) + k]);
  EACH_BELOW(to - whole.y, ROW_LEN - 1) take(&run, values[padded(whole.y) + k]);
#endif
  return merged(total, total_of(&run));
}

// This work-item's total of the tiles from `first` on after which a whole one still lies before
// `end`. It moves `first` past them.
INLINE Total total_of_tiles(Operands* o, ulong* first, ulong end) {
  Run run;
  start_run(&run);
  ROLLED_ON_PTX for (; !CPU && *first + 2 * BATCH_LEN <= end; *first += BATCH_LEN) {
    Step steps[LOADS];
    prefetch_batch(o, *first + BATCH_LEN, end);
    feed_batch(o, steps, *first, *first + BATCH_LEN);
    EACH_OWN_PLACE take(&run, widened(FED(0)));
  }
  return total_of(&run);
}

// Fills local memory with the tile that begins at `first`. The whole group calls this.
INLINE void stage_tile(Operands* o, local VALUE_fold* values, ulong first, ulong end, ulong limit) {
  for (uint at = 0; at < TILE_LEN; at += BATCH_LEN) {
    if (CPU && first + at >= end) break;
    Step steps[LOADS];
    prefetch_batch(o, first + at + TILE_LEN, limit);
    feed_batch(o, steps, first + at, end);
    EACH_OWN_PLACE values[padded(at + step * STEP_LEN + item_id() * WIDTH) + k] = widened(FED(0));
  }
  barrier(CLK_LOCAL_MEM_FENCE);
}

// The whole group calls this, each work-item with a total to add to that of its row.
INLINE void build_tree_of_tile(local Tree* tree, local const VALUE_fold* values, Total skipped) {
#if !CPU
  Run run;
  start_run(&run);
  UNROLL_ON_PTX for (uint k = 0; k < ROW_LEN; k++)
      take(&run, values[padded(item_id() * ROW_LEN) + k]);
  build_tree(tree, merged(skipped, total_of(&run)));
#endif
}
