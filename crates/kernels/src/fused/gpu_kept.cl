// One array of a selection in a GPU's pass. The host defines KEPT_FIELD, its field in a Step and in
// the Operands, and COUNT_FIELD.

INLINE void put_step(const Step* steps, uint step, local uint4* rows) {
  const WIDE(STORED) bits = AS(WIDE(STORED), steps[step].KEPT_FIELD.all);
  *step_in_rows(rows, step) = widen_loaded(WIDTH, bits);
}

// Takes this work-item's row and its marks, once its warp has put all steps.
INLINE void take_row(const Operands* o, Row* row, Shared shared) {
  warp_sync();
  row->marks = 0;
  UNROLL for (uint step = 0; step < STEPS; step++) {
    row->marks |= (uint)shared.marks[item_id() * STEPS + step] << step * WIDTH;
  }
  row->marks &= (1ul << min(sub_sat(o->count, item_id() * ROW_LEN), (uint)ROW_LEN)) - 1;
  UNROLL for (uint v = 0; v < VECTORS; v++) row->vectors[v].bits = own_values(shared.rows)[v];
}

INLINE void store_tile_kept(const Operands* o, ulong base, uint total, local uint4* rows) {
  store_kept((global KEPT*)o->KEPT_FIELD, o->COUNT_FIELD, o->tile, o->len, base, total, rows);
}

// All of that for a further array, after the selection's first.
INLINE void keep_too(const Operands* o, const Step* steps, uint next, ulong base, uint total,
                     Shared shared) {
  barrier(CLK_LOCAL_MEM_FENCE);
  UNROLL for (uint step = 0; step < STEPS; step++) put_step(steps, step, shared.rows);
  Row row;
  take_row(o, &row, shared);
  barrier(CLK_LOCAL_MEM_FENCE);
  close_up(&row, next, shared.rows);
  barrier(CLK_LOCAL_MEM_FENCE);
  store_tile_kept(o, base, total, shared.rows);
}
