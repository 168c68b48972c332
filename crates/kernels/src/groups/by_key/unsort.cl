// Moves values into the order of their keys, and results back into the order of the rows.

#define EACH_ROW(order)                             \
  for (ulong k = group_id() * TILE_LEN + item_id(); \
       k < min(len_of(uint, order), (group_id() + 1) * TILE_LEN); k += GROUP_SIZE)

GROUP_KERNEL void to_key_order(ARRAY(order), ARRAY(values), global void* moved) {
  EACH_ROW(order)((global INPUT*)moved)[k] = start_of(INPUT, values)[start_of(uint, order)[k]];
}

GROUP_KERNEL void to_row_order(ARRAY(order), ARRAY(results), global void* moved) {
  EACH_ROW(order)((global OUTPUT*)moved)[start_of(uint, order)[k]] = start_of(OUTPUT, results)[k];
}
