// A statistic of each segment, for every shape.
//
// The values and the segments' ends, merged in their order, are cut into shares of equal length. So
// neither long segments nor many empty ones load one group more than another. A group walks through
// its share a tile at a time, and each of its work-items takes segments of that tile. A segment
// that began in an earlier share is finished afterwards, from the ledger.
//
// Whatever the offsets hold, the kernels stay inside their arrays, and write every result or fail.
// The host defines HAS_END: whether the last offset, which is the number of values, is among them.

// The words of the status. The last two hold the complement of the first such segment.
#define BAD_ENDS 1
#define FALLING 1
#define WITHOUT_RESULT 2

typedef struct {
  Total tail;     // of the segment that is still open at the share's end
  Total head;     // of the segment that ends first in it, if that began in an earlier share
  ulong4 opened;  // that segment, its length or else 0, and the share in which it began
} Entry;

// What a tile's work-items tell each other. Tiles take turns with two of these.
typedef struct {
  Total carry;   // of the segment that is open at the tile's end
  uint advance;  // the segments that end in it
  uint wants_tree;
} Progress;

// The offset k places on from `near`, or for any k beyond the `known` segments the last.
#if HAS_END
#define offset_among(near, k, known) (near)[min(k, known)]
#else
#define offset_among(near, k, known) ((k) < (known) ? (near)[k] : o->len)
#endif

#define bounds_among(near, k, known) \
  (ulong2)(offset_among(near, k, known), offset_among(near, k + 1, known))

#define entries_of(ledger) ((global Entry*)(ledger) + 1)

void note_segment(global uint* status, uint word, ulong segment) {
  atomic_or(status, 1u << word);
  atomic_max(status + word, ~(uint)min(segment, (ulong)UINT_MAX - 1));
}

INLINE void write_result(global OUTPUT* results, ulong segment, Total total, ulong count,
                         global uint* status) {
  OUTPUT result;
  if (!finish_total(total, count, &result)) note_segment(status, WITHOUT_RESULT, segment);
  results[segment] = result;
}

// How many segments end before each of two points of the merged order. The whole group searches.
INLINE ulong2 ended_before(const Operands* o, global const ulong* offsets, ulong segments,
                           ulong2 points, local uint* votes) {
  ulong low[2] = {0, 0}, span[2] = {segments, segments};
  const ulong point[2] = {points.x, points.y};
  for (ulong left = segments; left > 0; left /= GROUP_SIZE + 1) {
    clear_locally(votes, 2);
    const ulong stride = left / (GROUP_SIZE + 1) + 1, ahead = (item_id() + 1) * stride;
    UNROLL for (uint k = 0; k < 2; k++) {
      const ulong probe = low[k] + min(ahead, span[k]);
      if (add_sat(offset_among(offsets, probe, segments), probe) <= point[k] && ahead <= span[k])
        count_locally(votes + k);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL for (uint k = 0; k < 2; k++) {
      low[k] += votes[k] * stride;
      span[k] = min(span[k] - votes[k] * stride, stride - 1);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  return (ulong2)(low[0], low[1]);
}

INLINE Total with_tails(Total total, global const HANDED_OVER Entry* entries, uint from, uint to) {
  PARTLY_UNROLL_ON_PTX for (uint k = from; k < to; k++) total = merged(total, entries[k].tail);
  return total;
}

// Finishes the segments that cross into every `stride`-th share from `own` on. The whole group
// calls this.
INLINE void finish_shares(global const HANDED_OVER Entry* entries, uint shares, uint own,
                          uint stride, global OUTPUT* results, global uint* status,
                          local Tree* tree) {
  const uint row_len = (shares + GROUP_SIZE - 1) / GROUP_SIZE, row = item_id() * row_len;
  build_tree(tree, with_tails(NO_TOTAL, entries, row, min(row + row_len, shares)));
  for (uint share = own; share < shares; share += stride) {
    const ulong4 opened = entries[share].opened;
    if (opened.y == 0) continue;
    const uint from = min(opened.z, (ulong)share);
    const uint2 whole = whole_runs(from, share, row_len);
    Total total = total_of_rows(tree, whole.x / row_len, whole.y / row_len);
    total = with_tails(with_tails(total, entries, from, whole.x), entries, whole.y, share);
    write_result(results, opened.x, merged(total, entries[share].head), opened.y, status);
  }
}

// With `finishes`, the group that ends last finishes all shares. The ledger then begins with a
// count of zero.
LEAN_KERNEL void reduce_segments(FEED_PARAMETERS, ARRAY(all_offsets), global void* all_results,
                                 global void* result_count, global void* ledger, ulong share_len,
                                 ulong shares, ulong finishes, global uint* failures) {
  local VALUE_fold values[padded(TILE_LEN)];
  local Tree tree;
  local Progress progress[2];
  local uint votes[2];
  OPEN_FEED;
  global const ulong* offsets = start_of(ulong, all_offsets);
  global OUTPUT* results = all_results;
  global Entry* entry = entries_of(ledger) + group_id();
  const ulong offset_count = len_of(ulong, all_offsets),
              segments = sub_sat(offset_count, (ulong)HAS_END);
  const ulong merged_len = o->len + segments;
  const ulong2 points = min((group_id() + (ulong2)(0, 1)) * share_len, (ulong2)merged_len);
  ulong2 ended = ended_before(o, offsets, shares > 1 ? segments : 0, points, votes);
  if (points.x == merged_len) ended.x = segments;
  if (points.y == merged_len) ended.y = segments;
  if (group_id() == 0) ended.x = 0;
  const ulong2 own = min(points - ended, (ulong2)o->len);
  if (item_id() == 0) {
    entry->opened = 0, progress[1].carry = NO_TOTAL;
    if (group_id() == 0 && result_count) *(global ulong*)result_count = segments;
    if (HAS_END && group_id() == 0 &&
        (offset_count == 0 || offsets[0] != 0 || offsets[segments] != o->len)) {
      atomic_or(failures, BAD_ENDS);
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);

  ulong next = min(ended.x, ended.y), first = min(own.x, own.y) / 32 * 32;
  // The tree is built at once if the tile before had few segments, and else when a range needs it.
  // Without PTX it always is, since some compilers get barriers under a condition wrong.
  bool expects_tree = ended.y - next < (own.y - first) / (SHORT_RANGE / 2);
  uint turn = 0, advance = UINT_MAX;
  for (bool is_last = false; !is_last; first += TILE_LEN, turn ^= 1) {
    // Of the tiles that lie inside one segment only the last needs local memory. Its rows take the
    // totals of the others.
    const ulong reach = advance == 0 ? min(offset_among(offsets, next + 1, segments), own.y) : 0;
    const Total skipped = total_of_tiles(o, &first, reach);
    const uint end = min(own.y - first, (ulong)TILE_LEN),
               begin = min(sub_sat(own.x, first), (ulong)end);
    is_last = own.y - first <= TILE_LEN;
    local Progress* now = progress + turn;
    if (item_id() == 0) now->advance = UINT_MAX, now->wants_tree = 0;
    // Segments are counted from `next` on. The first offsets arrive while the tile does.
    const uint open = min(ended.y - next, (ulong)INT_MAX),
               known = min(segments - next, (ulong)INT_MAX);
    global const ulong* near = offsets + next;
    uint k = item_id();
    ulong2 bounds = bounds_among(near, k, known),
           coming = bounds_among(near, k + GROUP_SIZE, known);
    stage_tile(o, values, first, first + end, own.y);
#define is_in_reach(k, start) (k <= open && (start <= first + end || k == 0 || is_last))
    for (bool has_tree = !PTX || expects_tree;; has_tree = true) {
      if (has_tree) build_tree_of_tile(&tree, values, skipped);
      while (is_in_reach(k, bounds.x)) {
        const ulong start = bounds.x, stop = bounds.y, segment = next + k;
        const ulong2 inside = bounds - first;
        // With `&&`, the lanes that fail different tests would take the other branch one after
        // another.
        if ((k > 0) & (k < open) & (inside.x <= end) & (inside.y <= end) &
            ((uint)inside.x >= begin) & ((uint)inside.y - (uint)inside.x < SHORT_RANGE)) {
          const Total total = total_of_short_range(values, inside.x, inside.y);
          write_result(results, segment, total, (uint)inside.y - (uint)inside.x, failures);
        } else {
          const uint from = clamp(sub_sat(start, first), (ulong)begin, (ulong)end);
          const uint to = clamp(sub_sat(stop, first), (ulong)from, (ulong)end);
          if (!has_tree && to - from >= SHORT_RANGE) {
            atomic_or(&now->wants_tree, 1);
            break;
          }
          Total total = total_of_range(values, &tree, from, to);
          if (k == 0) total = merged(progress[turn ^ 1].carry, total);
          if (k == open || (stop > first + end && !is_last)) {
            now->carry = total;
            atomic_min(&now->advance, k);
            break;
          }
          if (start > stop) note_segment(failures, FALLING, segment);
          if (segment == ended.x && start < own.x && start < stop) {
            entry->head = total;
            entry->opened = (ulong4)(segment, stop - start, (start + segment) / share_len, 0);
          } else {
            write_result(results, segment, total, stop - start, failures);
          }
        }
        k += GROUP_SIZE, bounds = coming;
        if (is_in_reach(k, bounds.x)) coming = bounds_among(near, k + GROUP_SIZE, known);
      }
      barrier(CLK_LOCAL_MEM_FENCE);
      if (has_tree || !now->wants_tree) break;
    }
    advance = now->advance;
    expects_tree = advance < TILE_LEN / (SHORT_RANGE / 2), next += advance;
    // The next tile is likely to have as many segments as this one.
    const uint likely = min((ulong)advance, ended.y - next);
    if (item_id() == 0 && likely >= 32) prefetch_bytes(offsets + next, likely * sizeof(ulong));
  }
  if (item_id() == 0) entry->tail = progress[turn ^ 1].carry;
  report_faults(o);
#if LOOK_BACK
  if (!finishes || shares == 1 || !arrives_last(ledger, shares, votes)) return;
  finish_shares(entries_of(ledger), shares, item_id(), GROUP_SIZE, results, failures, &tree);
#endif
}

GROUP_KERNEL void finish_segments(global void* results, ARRAY(ledger), ulong shares,
                                  global uint* status) {
  local Tree tree;
  finish_shares(start_of(Entry, ledger) + 1, shares, get_global_id(0), get_global_size(0), results,
                status, &tree);
}
