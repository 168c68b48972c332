// Counts the values in bins of equal width, with the very edges that NumPy has.
//
// A product finds a value's bin, and only a value near an edge is compared with that edge. Each
// work-group counts in local memory. If the bins are more than its COUNTERS, the first half of
// those count for the bins that the second half name, and the other bins are counted in global
// memory.
//
// The host defines EDGE, the type in which values meet edges, with EDGE_BYTES; and REAL, in which
// edges are worked out.

#if IS_HALF_INPUT
#define as_edge(x) ((EDGE)half_to_float(x))
#else
#define as_edge(x) ((EDGE)(x))
#endif

#define NO_BIN UINT_MAX

typedef struct {
  REAL low, width;
  EDGE first, last, scale;
  // How far from the middle of its bin a value is sure to be inside it, in widths.
  EDGE reach;
  uint count;
} Bins;

INLINE EDGE edge_of(const Bins* bins, uint bin) { return (EDGE)(bin * bins->width + bins->low); }

INLINE uint bin_of(const Bins* bins, EDGE x) {
  if (!(x >= bins->first && x <= bins->last)) return NO_BIN;
  const EDGE position = (x - bins->first) * bins->scale;
  uint bin = (uint)position;
  if (fabs(position - bin - (EDGE)0.5f) < bins->reach) return bin;
  bin = min(bin, bins->count - 1);
  while (x < edge_of(bins, bin)) bin--;
  while (bin + 1 < bins->count && x >= edge_of(bins, bin + 1)) bin++;
  return bin;
}

// Adding this rounds a position to a whole number, which then stands in the sum's last bits. That
// is faster on a GPU than a conversion.
#if EDGE_BYTES == 4
#define ROUNDER 0x1.8p23f
#define EDGE_BITS uint
#else
#define ROUNDER 0x1.8p52
#define EDGE_BITS ulong
#endif

// Counts a value if it is sure to be inside one of few bins, and tells whether it is. Any other
// goes to a spare bin after the last, which costs less than a branch.
INLINE bool count_if_sure(const Bins* bins, EDGE x, local uint* counters, uint copies) {
  const EDGE centred = (x - bins->first) * bins->scale - (EDGE)0.5f;
  const EDGE rounded = ORDERED_SUM(EDGE, centred, ROUNDER);
  const EDGE_BITS bin = AS(EDGE_BITS, rounded) - AS(EDGE_BITS, ROUNDER);
  const bool is_sure =
      (fabs(centred - ORDERED_SUM(EDGE, rounded, -ROUNDER)) < bins->reach) & (bin < bins->count);
  count_locally(counters + (is_sure ? (uint)bin : bins->count) * copies);
  return is_sure;
}

INLINE void count_among_many(local uint* counters, global uint* counts, uint bin) {
  const uint slot = mul_hi(bin * 0x9e3779b9u, (uint)COUNTERS / 2);
  local uint* name = counters + COUNTERS / 2 + slot;
  uint found = peek(local, uint, name);
  if (found == 0) found = atomic_cmpxchg(name, 0, bin + 1);
  if (found == 0 || found == bin + 1) {
    count_locally(counters + slot);
  } else {
    add_to_count(counts + 2 * (ulong)bin, 1);
  }
}

// The layout has the bits of the six numbers of `Bins`, the number of bins, and the copies of each.
//
// Without a ledger, the counts start as zeros. A ledger is zeros before and after the launch: the
// groups count there, and the last to end moves that to the counts.
GROUP_KERNEL void histogram(FEED_PARAMETERS, global void* all_counts, global void* ledger,
                            ulong8 layout, ulong share_len) {
  local uint counters[COUNTERS];
  OPEN_FEED;
  const Bins bins = {as_real(layout.s0), as_real(layout.s1), as_real(layout.s2), as_real(layout.s3),
                     as_real(layout.s4), as_real(layout.s5), layout.s6};
  global uint* counts = ledger ? (global uint*)ledger + 2 : all_counts;
  const uint copies = layout.s7, used = copies ? (bins.count + 1) * copies : COUNTERS;
  local uint* own = counters + (item_id() & (copies - 1) & 31);
  clear_locally(counters, used);
  const ulong first = group_id() * share_len, end = end_of_share(o, first, share_len);
  for (ulong at = first; at < end; at += BATCH_LEN) {
    Step steps[LOADS];
    prefetch_batch(o, at + BATCH_LEN, end);
    const uint count = feed_batch(o, steps, at, end);
    uint left = 0;
    if (copies && count == BATCH_LEN) {
      EACH_OWN_PLACE {
        if (!count_if_sure(&bins, as_edge(FED(0)), own, copies)) left |= 1u << (step * WIDTH + k);
      }
    } else {
      EACH_OWN_PLACE left |= (uint)(OWN_PLACE < count) << (step * WIDTH + k);
    }
    if (left == 0) continue;
    EACH_OWN_PLACE {
      const uint bin = left >> (step * WIDTH + k) & 1 ? bin_of(&bins, as_edge(FED(0))) : NO_BIN;
      if (bin == NO_BIN) continue;
      if (copies) {
        count_locally(own + bin * copies);
      } else {
        count_among_many(counters, counts, bin);
      }
    }
  }
  report_faults(o);
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint slot = item_id(); slot < (copies ? bins.count : COUNTERS / 2); slot += GROUP_SIZE) {
    uint count = copies ? 0 : counters[slot];
    for (uint copy = 0; copy < copies; copy++)
      count += counters[slot * copies + ((copy + slot) & (copies - 1))];
    add_to_count(counts + 2 * (ulong)(copies ? slot : counters[COUNTERS / 2 + slot] - 1), count);
  }
#if LOOK_BACK
  const uint groups = sub_sat(o->len, 1ul) / share_len + 1;
  if (!ledger || !arrives_last(ledger, groups, counters)) return;
  global HANDED_OVER ulong* counted = (global ulong*)counts;
  PARTLY_UNROLL_ON_PTX for (uint bin = item_id(); bin < bins.count; bin += GROUP_SIZE) {
    ((global ulong*)all_counts)[bin] = counted[bin];
  }
  for (uint bin = item_id(); bin < bins.count; bin += GROUP_SIZE) counted[bin] = 0;
#endif
}
