// The kernel of a pass that needs no rows in local memory; see walk.cl.

GROUP_KERNEL void run_pass(PARAMETERS) {
  local ulong2 scratch[PTX || FOLDS == 0 ? 1 : GROUP_SIZE], warps[FOLD_WARPS];
  local uint is_last;
  OPEN_PASS;
  if (group_id() > last_tile(o->len)) return;
  open_tile(o, BACKWARDS ? last_tile(o->len) - group_id() : group_id());
  Walk walk;
  walk.o = o;
  start_runs(&walk.runs);
#define START_SCAN(n) start_scan_stage##n(&walk.running##n, o);
  EACH_SCAN(START_SCAN)
#if KEEPS
  start_keeping(&walk, o);
#endif
  walk_tile(&walk, o->count, is_aligned(o));
#define END_SCAN(n) \
  if (!end_scan_stage##n(&walk.running##n, o)) return;
  EACH_SCAN(END_SCAN)
#if KEEPS
  if (!COUNTING(leave_total)(o, walk.next)) return;
#define WRITE_COUNT(n) *o->count##n = walk.next;
  if (o->tile == last_tile(o->len)) {
    EACH_KEPT(WRITE_COUNT)
  }
#endif
  end_tile(o, &walk.runs, item_id() * WIDTH, scratch, warps, &is_last);
}
