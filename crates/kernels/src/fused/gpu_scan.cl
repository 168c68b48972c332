// A scan in a GPU's pass. The host defines HOOK, which makes its values; SCANNED, their field in a
// Step, where later hooks find the results; and FETCH_BEFORE, the fetch_step of the scan before.

INLINE void fetch_step(Step* steps, uint step, local uint4* rows) {
  steps[step].SCANNED.all = *step_in_rows(rows, step);
}

INLINE bool scan_steps(Operands* o, Step* steps, Shared shared) {
  local uint4* rows = shared.rows;
  local ACC* scratch = (local ACC*)shared.scratch;
  VISIT_STEPS(FETCH_BEFORE, HOOK, *step_in_rows(rows, step) = steps[step].SCANNED.all);
  warp_sync();
  const GroupScan scan = group_scan(fold_row(TILE_LEN, rows), scratch, (local ACC*)shared.warps);
  ACC base;
  if (!find_base(o, scan.total, &base, scratch, (local ACC*)shared.answer)) return false;
  if (scan_row(TILE_LEN, rows, base, scan, true)) {
    const ACC own = FIRST_OWN;
    RESULT before = OUTPUT;
    ROLLED_ON_PTX for (uint k = 0; k < ROW_LEN; k++) {
      const RESULT after = ((local RESULT*)own_results(rows))[k];
      note_overflow(o, before, after, item_id() * ROW_LEN + k);
      before = after;
    }
  }
  warp_sync();
  // The next values can take the results' place step by step, unless rows have several widths.
  if (MIXES_WIDTHS) {
    UNROLL for (uint step = 0; step < STEPS; step++) fetch_step(steps, step, rows);
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  return true;
}
