// A scan in a GPU's pass. The host defines HOOK, which makes its values, and SCANNED, their field
// in a Step. The results take their place, so that later hooks find them in registers.

INLINE bool scan_steps(Operands* o, Step* steps, Shared shared) {
  local uint4* rows = shared.rows;
  local ACC* scratch = (local ACC*)shared.scratch;
  VISIT_STEPS(HOOK, *step_in_rows(rows, step) = steps[step].SCANNED.all);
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
  UNROLL for (uint step = 0; step < STEPS; step++) {
    steps[step].SCANNED.all = *step_in_rows(rows, step);
  }
  // Rows of another width lie elsewhere, where other warps may still be reading.
  if (MIXES_WIDTHS) barrier(CLK_LOCAL_MEM_FENCE);
  return true;
}
