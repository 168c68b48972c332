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

// An offset, or for any later number the last.
#if HAS_END
#define offset_at(k) offsets[min(k, segments)]
#else
#define offset_at(k) ((k) < segments ? offsets[k] : o->len)
#endif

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
      if (add_sat(offset_at(probe), probe) <= point[k] && ahead <= span[k])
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
GROUP_KERNEL void reduce_segments(FEED_PARAMETERS, ARRAY(all_offsets), global void* all_results,
                                  global void* result_count, global void* ledger, ulong share_len,
                                  ulong shares, ulong finishes, global uint* failures) {
  local VALUE_fold values[padded(TILE_LEN)];
  local Tree tree;
  local Total carry;
  local uint votes[2], advance;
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
    entry->opened = 0;
    if (group_id() == 0 && result_count) *(global ulong*)result_count = segments;
    if (HAS_END && group_id() == 0 &&
        (offset_count == 0 || offsets[0] != 0 || offsets[segments] != o->len)) {
      atomic_or(failures, BAD_ENDS);
    }
  }
  barrier(CLK_GLOBAL_MEM_FENCE);

  ulong next = min(ended.x, ended.y), first = min(own.x, own.y) / 32 * 32;
  Total before = NO_TOTAL;
  for (bool is_last = false; !is_last; first += TILE_LEN) {
    const ulong end = min(first + TILE_LEN, own.y), begin = clamp(own.x, first, end);
    is_last = end == own.y;
    prefetch_batch(o, first + TILE_LEN, own.y);
    if (item_id() == 0) advance = UINT_MAX;
    // The first offsets arrive while the tile does.
    ulong segment = next + item_id();
    ulong start = offset_at(segment), stop = offset_at(segment + 1);
    stage_tile(o, values, &tree, first, end);
    while (segment <= ended.y && (start <= end || segment == next || is_last)) {
      const ulong later = segment + GROUP_SIZE;
      const ulong2 coming = (ulong2)(offset_at(later), offset_at(later + 1));
      const uint from = clamp(start, begin, end) - first,
                 to = clamp(stop, first + from, end) - first;
      Total total = total_of_range(values, &tree, from, to);
      if (segment == next) total = merged(before, total);
      if (segment == ended.y || (stop > end && !is_last)) {
        carry = total;
        atomic_min(&advance, (uint)(segment - next));
        break;
      }
      if (start > stop) note_segment(failures, FALLING, segment);
      if (segment == ended.x && start < own.x && start < stop) {
        entry->head = total;
        entry->opened = (ulong4)(segment, stop - start, (start + segment) / share_len, 0);
      } else {
        write_result(results, segment, total, stop - start, failures);
      }
      segment = later, start = coming.x, stop = coming.y;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    before = carry, next += advance;
    // The next tile is likely to have as many segments as this one.
    const uint likely = min((ulong)advance, ended.y - next);
    if (item_id() == 0 && likely >= 32) prefetch_bytes(offsets + next, likely * sizeof(ulong));
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (item_id() == 0) entry->tail = before;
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
