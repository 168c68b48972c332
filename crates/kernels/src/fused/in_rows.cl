// The kernel of a GPU's pass that has scans or a selection; see gpu_steps.cl.
//
// The host defines EACH_SCAN(stage), and FETCH_LAST for the last scan's results. A selection's
// count is the last stage. FIRST_KEPT names the functions of its first array, and
// EACH_FURTHER_KEPT(output) lists the others.

GROUP_KERNEL void run_pass(PARAMETERS) {
  local uint4 rows[GROUP_SIZE * WIDEST_ROW_STRIDE];
  local ulong2 scratch[SCRATCH_VECTORS], warps[FOLD_WARPS];
  local ulong answer;
  local uchar marks[KEEPS ? GROUP_SIZE * STEPS : 1] __attribute__((aligned(16)));
  local uint ticket, is_last;
  const Shared shared = {rows, scratch, warps, &answer, marks};
  OPEN_PASS;
#if LOOK_BACK
  open_tile(o, claim_tile_stage0(o->states, o->tiles, &ticket));
#else
  open_tile(o, group_id());
#endif
  if (o->tile > last_tile(o->len)) return;
  prefetch_streams(o);

  Step steps[STEPS];
#define SCAN(n) \
  if (!scan_steps_stage##n(o, steps, shared)) return;
  EACH_SCAN(SCAN)
  Runs runs;
  start_runs(&runs);
#if KEEPS
  VISIT_STEPS(FETCH_LAST, last_hook, {
    FIRST_KEPT(put_step)(steps, step, rows);
    marks[at / WIDTH] = steps[step].kept;
    end_step(o, &runs, steps + step, at, step, count);
  });
  FIRST_KEPT(Row) row;
  FIRST_KEPT(take_row)(o, &row, shared);
  const COUNTING(GroupScan) scan =
      COUNTING(group_scan)(popcount(row.marks), (local ulong*)scratch, (local ulong*)warps);
  const uint next = scan.warps + scan.lanes, total = scan.total;
  // This comes first, so that the row's registers are free during the look-back.
  FIRST_KEPT(close_up)(&row, next, rows);
  ulong base;
  if (!COUNTING(find_base)(o, total, &base, (local ulong*)scratch, &answer)) return;
  FIRST_KEPT(store_tile_kept)(o, base, total, rows);
#define KEEP_TOO(n) keep_too_kept##n(o, steps, next, base, total, shared);
  EACH_FURTHER_KEPT(KEEP_TOO)
#else
  VISIT_STEPS(FETCH_LAST, last_hook, end_step(o, &runs, steps + step, at, step, count));
#endif
  end_tile(o, &runs, place_of_step(0), scratch, warps, &is_last);
}
