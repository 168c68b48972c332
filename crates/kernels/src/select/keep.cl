// Which values a selection keeps, for every shape.
//
// The host defines either BY_FLAG or BY_RUN. With PLACES, a selection gives the places of the
// values that it keeps.

#if PLACES
#define KEPT ulong
#else
#define KEPT STORED
#endif

#define SELECT_PARAMETERS ARRAY(input), ARRAY(all_flags)
#define OPEN_SELECTION \
  OPEN_VALUES(input);  \
  global const uchar* flags = start_of(uchar, all_flags)

// The value before a place, where the test needs it. The very first has none, and is its own.
VALUE value_before(global const STORED* values, ulong place) {
  return BY_RUN ? values[sub_sat(place, 1ul)] : 0;
}

bool is_kept(VALUE x, VALUE before, uchar flag, ulong place) {
#if BY_FLAG
  return flag != 0;
#else
  return (key_of(x) != key_of(before)) | (place == 0);
#endif
}

// The first value and the length of each run, from where the runs start.
GROUP_KERNEL void measure_runs(ARRAY(all_starts), ARRAY(input), global void* firsts,
                               global void* lengths) {
  OPEN_VALUES(input);
  global const ulong* starts = start_of(ulong, all_starts);
  const ulong runs = len_of(ulong, all_starts);
  const ulong end = min(runs, (group_id() + 1) * TILE_LEN);
  for (ulong run = group_id() * TILE_LEN + item_id(); run < end; run += GROUP_SIZE) {
    ((global KEY*)firsts)[run] = ((global const KEY*)values)[starts[run]];
    ((global ulong*)lengths)[run] = (run + 1 < runs ? starts[run + 1] : len) - starts[run];
  }
}
