// Turns the table's slots into results. A result that is not wanted is a null pointer.

// So many cells of a slot are loaded together.
#define CELLS_AT_ONCE 4

GROUP_KERNEL void finish_groups(ARRAY(memory), ulong8 layout, ARRAY(slots), global void* sums,
                                global void* counts, global void* means, global void* leasts,
                                global void* greatests, global uint* status) {
  const Table table = open_table((global void*)start_of(uchar, memory), layout);
  const ulong first = group_id() * FINISHED, end = min(first + FINISHED, len_of(uint, slots));
  for (ulong group = first + item_id(); group < end; group += GROUP_SIZE) {
    const uint slot = start_of(uint, slots)[group];
    OPEN_EXACT(sum);
    sum.marks = table.marks[slot], sum.rows = COUNTS ? table.counts[slot] : 0;
    for (uint plane = 0; plane < table.planes; plane += CELLS_AT_ONCE) {
      long cells[CELLS_AT_ONCE];
      UNROLL for (uint k = 0; k < CELLS_AT_ONCE; k++) {
        cells[k] =
            plane + k < table.planes ? table.cells[(ulong)(plane + k) * table.slots + slot] : 0;
      }
      UNROLL for (uint k = 0; k < CELLS_AT_ONCE; k++) add_to_plane(&sum, plane + k, cells[k]);
    }
    finish_sum(&sum, table.origin, rank_in(&table, slot), (Results){sums, counts, means, status},
               group);
    if (LEASTS)
      ((global KEY_value*)leasts)[group] = bits_with_key_value(order_of_least(table.leasts[slot]));
    if (GREATESTS)
      ((global KEY_value*)greatests)[group] = bits_with_key_value(table.greatests[slot]);
  }
}
