// Finishes a sort whose keys are in the order of their leading bytes. The keys that agree in those
// form a run, and each finds its place by comparing itself with the others of its run.
//
// A run of more than LONGEST_RUN keys stays as it is. Unless it is in order already, the sort must
// then go on with a pass for every byte.

#define LONGEST_RUN 32

// A tile's ranks, and those of the keys that can share a run with its own.
#define WINDOW_LEN (TILE_LEN + 2 * LONGEST_RUN)

// Where the key at `k` of a window with so many ranks belongs. `leading` has the leading bytes'
// bits.
INLINE_ON_PTX uint place_in_run(local const KEY* window, uint held, uint k, KEY leading,
                                bool* is_out_of_order) {
  const KEY own = window[k], least = own & leading, greatest = own | ~leading;
  const uint low = sub_sat(k, (uint)LONGEST_RUN), high = min(k + LONGEST_RUN, held - 1);
  uint begin = k, end = k, place = k;
  for (; begin > low && window[begin - 1] >= least; begin--) {
    place -= window[begin - 1] > own;
    // The middle of a long run, as of many equal keys, needs no walk.
    if (begin + 2 == k && k - low == LONGEST_RUN && window[low] >= least)
      begin = low + 1, end = high;
  }
  for (; end < high && window[end + 1] <= greatest; end++) place += window[end + 1] < own;
  if (end - begin < LONGEST_RUN) return place;
  *is_out_of_order |= k > 0 && window[k - 1] > own;
  return k;
}

// The leading bytes are the bits from `shift` up.
INLINE_ON_PTX void finish_runs(Ends ends, uint len, uint first, uint count, uint shift,
                               global uint* has_long_run, local KEY* window) {
  const uint start = sub_sat(first, (uint)LONGEST_RUN);
  const uint held = min(len - start, first - start + count + LONGEST_RUN);
  _Pragma("unroll 8") for (uint k = item_id(); k < held; k += GROUP_SIZE) {
    window[k] = rank_of(ends.keys[start + k]);
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  bool is_out_of_order = false;
  for (uint own = first + item_id(); own < first + count; own += HANDFUL * GROUP_SIZE) {
    Handful handful;
    load_handful(&handful, ends, own, first + count - 1);
    UNROLL_ON_PTX for (uint k = 0; k < HANDFUL; k++) {
      if (own + k * GROUP_SIZE >= first + count) continue;
      const uint place = place_in_run(window, held, own + k * GROUP_SIZE - start, KEY_MAX << shift,
                                      &is_out_of_order);
      store_one(&handful, k, ends, start + place);
    }
  }
  if (is_out_of_order) atomic_or(has_long_run, 1);
  // Without a barrier after it, PoCL 3 takes that branch for all work-items as the first one does.
  if (!PTX) barrier(CLK_LOCAL_MEM_FENCE);
}
