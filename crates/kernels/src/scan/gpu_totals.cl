// How one work-group of a GPU scans the tiles' totals; see kernels.cl. It takes them in rounds
// through local memory, and each work-item takes a run of SUMS_PER_ITEM, which the host defines as
// an odd number.

#define SUMS_PER_ROUND (GROUP_SIZE * SUMS_PER_ITEM)
#define SUMS_STORAGE                                                   \
  local ACC staged[SUMS_PER_ROUND], scratch[GROUP_SIZE], warps[WARPS]; \
  GUESS_STORAGE
#define scan_totals(sums, tiles, base) \
  scan_staged(sums, tiles, base, staged, scratch, warps, GUESSES)

INLINE_ON_PTX ACC fold_run(ACC before, local const ACC* staged, uint run) {
  UNROLL_ON_PTX for (uint k = 0; k < SUMS_PER_ITEM; k++) {
    before = combine(before, staged[run * SUMS_PER_ITEM + k]);
  }
  return before;
}

#if ROUNDED_SUM

// The tiles of a float sum are one left fold, which would take one work-item as long as half a pass
// over the values. So each work-item guesses what its run starts from, and the guesses are shifted
// by the gaps between each run's end and the next one's start. Once there are no gaps, these are
// the very bits of the left fold. A shift changes how a run rounds only at a tie or a power of two,
// so a few corrections usually do. After MOST_CORRECTIONS, one work-item takes over.
#define MOST_CORRECTIONS 32

typedef struct {
  ACC starts[GROUP_SIZE + 1];
  uint last_with_gap;
} Guesses;

#define GUESS_STORAGE local Guesses guesses
#define GUESSES &guesses
#define MINUS(x) from_bits(to_bits(x) ^ 1ul << 63)

// What this work-item's run starts from. `base` moves on to the end of the round.
ACC start_of_run(ACC* base, local const ACC* staged, local ACC* scratch, local ACC* warps,
                 local Guesses* guesses) {
  local ACC *own = guesses->starts + item_id(), *next = own + 1;
  *next = *base;
  if (item_id() == 0) *own = *base, guesses->last_with_gap = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  uint correction = 0;
  do {
    correction++;
    const ACC end = fold_run(*own, staged, item_id());
    const bool has_gap = to_bits(end) != to_bits(*next);
    if (has_gap) atomic_max(&guesses->last_with_gap, correction);
    const GroupScan gaps =
        group_scan(has_gap ? combine(end, MINUS(*next)) : IDENTITY, scratch, warps);
    const ACC shift = combine(gaps.warps, gaps.lanes);
    const bool goes_on = guesses->last_with_gap == correction;
    *next = to_bits(shift) == to_bits(IDENTITY) ? end : combine(end, shift);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (!goes_on) correction = UINT_MAX;
  } while (correction < MOST_CORRECTIONS);
  if (correction == MOST_CORRECTIONS && item_id() == 0) {
    ACC start = *base;
    for (uint run = 0; run < GROUP_SIZE; run++) {
      guesses->starts[run + 1] = start = fold_run(start, staged, run);
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  *base = guesses->starts[GROUP_SIZE];
  return *own;
}

#else

typedef void Guesses;
#define GUESS_STORAGE
#define GUESSES 0

ACC start_of_run(ACC* base, local const ACC* staged, local ACC* scratch, local ACC* warps,
                 local Guesses* unused) {
  const GroupScan scan = group_scan(fold_run(IDENTITY, staged, item_id()), scratch, warps);
  const ACC start = combine(*base, combine(scan.warps, scan.lanes));
  *base = combine(*base, scan.total);
  return start;
}

#endif

ACC scan_staged(global void* sums, ulong tiles, ACC base, local ACC* staged, local ACC* scratch,
                local ACC* warps, local Guesses* guesses) {
  for (ulong first = 0; first < tiles; first += SUMS_PER_ROUND) {
    const uint count = (uint)min(tiles - first, (ulong)SUMS_PER_ROUND);
    UNROLL_ON_PTX for (uint step = 0; step < SUMS_PER_ITEM; step++) {
      const uint k = step * GROUP_SIZE + item_id();
      staged[k] = k < count ? load_partial(sums, first + k) : IDENTITY;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    ACC before = start_of_run(&base, staged, scratch, warps, guesses);
    local ACC* run = staged + item_id() * SUMS_PER_ITEM;
    UNROLL_ON_PTX for (uint k = 0; k < SUMS_PER_ITEM; k++) {
      const ACC total = run[k];
      run[k] = before;
      before = combine(before, total);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint k = item_id(); k < count; k += GROUP_SIZE) store_partial(sums, first + k, staged[k]);
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  return base;
}
