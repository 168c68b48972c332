// Sorts of at most SHORT_LEN keys in one launch, for every shape. The shape's file defines
// SHORT_STORAGE, and sort_share(ends, len, share, shares): one work-group's share of such a sort.

GROUP_KERNEL void sort_short(SORT_INPUTS, SORT_RESULTS) {
  SHORT_STORAGE;
  OPEN_SORT(true);
  sort_share(ends, len, get_group_id(0), get_num_groups(0));
}

#if !PAYLOAD_WORDS

// A batch of them, each of which has so many work-groups; see batch.rs.
GROUP_KERNEL void sort_each(global const void* batch, global void* results, uint shares) {
  SHORT_STORAGE;
  const uint4 entry = ((global const uint4*)batch)[get_group_id(0) / shares];
  const Ends ends = {(global const KEY*)batch + entry.x, 0, (global KEY*)results + entry.x, 0,
                     true};
  sort_share(ends, entry.y, get_group_id(0) % shares, shares);
}

#endif
