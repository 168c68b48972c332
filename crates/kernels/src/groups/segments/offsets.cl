// The offsets of segments. Each work-group writes TILE_LEN of them.

#define EACH_OFFSET(count)                                                                       \
  for (ulong k = group_id() * TILE_LEN + item_id(); k < min(count, (group_id() + 1) * TILE_LEN); \
       k += GROUP_SIZE)

// For segments of one length.
GROUP_KERNEL void even_offsets(global void* offsets, ulong count, ulong len) {
  EACH_OFFSET(count)((global ulong*)offsets)[k] = k * len;
}

// From the running sums of the lengths.
GROUP_KERNEL void offsets_of_ends(ARRAY(all_ends), global void* offsets,
                                  global void* offset_count) {
  global const ulong* ends = start_of(ulong, all_ends);
  const ulong count = len_of(ulong, all_ends) + 1;
  EACH_OFFSET(count)((global ulong*)offsets)[k] = k > 0 ? ends[k - 1] : 0;
  if (get_global_id(0) == 0) *(global ulong*)offset_count = count;
}
