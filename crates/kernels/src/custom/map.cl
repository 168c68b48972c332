// A user's expression for each element, for every shape. `values` and `results` may be one buffer,
// so a work-item reads BATCH values before it writes any: that lets the reads overlap.

GROUP_KERNEL void map_tiles(global const void* all_values, global void* all_results, ulong len) {
  global const cl_actors_in* values = (global const cl_actors_in*)all_values;
  global cl_actors_out* results = (global cl_actors_out*)all_results;
  const ulong end = min(len, (group_id() + 1) * TILE_LEN);
  ulong place = group_id() * TILE_LEN + item_id();
  for (; place + (BATCH - 1) * GROUP_SIZE < end; place += BATCH * GROUP_SIZE) {
    cl_actors_in batch[BATCH];
    UNROLL for (uint k = 0; k < BATCH; k++) batch[k] = values[place + k * GROUP_SIZE];
    UNROLL for (uint k = 0; k < BATCH; k++) {
      results[place + k * GROUP_SIZE] = cl_actors_expression(batch[k], place + k * GROUP_SIZE);
    }
  }
  for (; place < end; place += GROUP_SIZE) {
    results[place] = cl_actors_expression(values[place], place);
  }
}
