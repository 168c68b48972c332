// A user's expression for each element, for every shape. `values` and `results` may be one buffer,
// so a work-item reads BATCH values before it writes any: that lets the reads overlap.

GROUP_KERNEL void map_tiles(ARRAY(input), global void* all_results) {
  global const cl_actors_stored* values = start_of(cl_actors_stored, input);
  const ulong len = len_of(cl_actors_stored, input);
  global cl_actors_out* results = (global cl_actors_out*)all_results;
  const ulong end = min(len, (group_id() + 1) * TILE_LEN);
  ulong place = group_id() * TILE_LEN + item_id();
  for (; place + (BATCH - 1) * GROUP_SIZE < end; place += BATCH * GROUP_SIZE) {
    cl_actors_stored batch[BATCH];
    UNROLL for (uint k = 0; k < BATCH; k++) batch[k] = values[place + k * GROUP_SIZE];
    UNROLL for (uint k = 0; k < BATCH; k++) {
      results[place + k * GROUP_SIZE] =
          cl_actors_expression(EXPRESSION_INPUT(batch[k]), place + k * GROUP_SIZE);
    }
  }
  for (; place < end; place += GROUP_SIZE) {
    results[place] = cl_actors_expression(EXPRESSION_INPUT(values[place]), place);
  }
}
