// Which values a selection keeps, for every shape.
//
// The host defines BY_FLAG and BY_RUN; with neither, the user's expression decides. With PLACES, a
// selection gives the places of the values that it keeps.

#if PLACES
#define KEPT ulong
#else
#define KEPT VALUE
#endif

// The value before a place, where the test needs it. The very first has none, and is its own.
VALUE value_before(global const VALUE* values, ulong place) {
  return BY_RUN ? values[sub_sat(place, 1ul)] : 0;
}

bool is_kept(VALUE x, VALUE before, uchar flag, ulong place) {
#if BY_FLAG
  return flag != 0;
#elif BY_RUN
  return (key_of(x) != key_of(before)) | (place == 0);
#else
  return cl_actors_expression(x, place);
#endif
}

// The first value and the length of each run, from where the runs start.
GROUP_KERNEL void measure_runs(global const void* all_starts, global const void* values,
                               global void* firsts, global void* lengths, ulong runs, ulong len) {
  global const ulong* starts = (global const ulong*)all_starts;
  const ulong end = min(runs, (group_id() + 1) * TILE_LEN);
  for (ulong run = group_id() * TILE_LEN + item_id(); run < end; run += GROUP_SIZE) {
    ((global KEY*)firsts)[run] = ((global const KEY*)values)[starts[run]];
    ((global ulong*)lengths)[run] = (run + 1 < runs ? starts[run + 1] : len) - starts[run];
  }
}
