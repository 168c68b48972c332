// What follows a pass's last hook: its stores and its folds. Each fold is an instance of the
// reduction's blocks, whose names end in _fold and its number.
//
// The host defines EACH_FOLD(number, term, is_checked), FoldResults with a result for each, and
// write_singles(), which works out the single values from those.

#define RUN_FIELD(n, term, is_checked) Run_fold##n run##n;

typedef struct {
  char unused;
  EACH_FOLD(RUN_FIELD)
} Runs;

INLINE void start_runs(Runs* runs) {
#define START_RUN(n, term, is_checked) start_run_fold##n(&runs->run##n);
  EACH_FOLD(START_RUN)
}

INLINE void end_step(const Operands* o, Runs* runs, const Step* step, ulong at, uint index,
                     uint count) {
  if (writes_outputs(o)) store_step(o, step, at, count);
#define TAKE(n, term, is_checked) take_fold##n(&runs->run##n, step->fold##n.all, index);
  EACH_FOLD(TAKE)
}

// Each fold has a part of its own in `warps`, so none waits for the one before.
#define FOLD_WARPS (FOLDS * WARPS + WARPS)
#define WARPS_OF(n) (warps + (n + 1) * WARPS)

// The first work-item makes the single values of the folds' totals.
INLINE void finish_folds(Operands* o, const ulong2* totals) {
  FoldResults folded;
#define FINISH(n, term, is_checked)                                                                \
  if (!finish_fold##n(o->origin + o->len > 0 ? totals[n] : OF_NOTHING_fold##n, &folded.fold##n) && \
      is_checked) {                                                                                \
    o->fault = min(o->fault, fault_at(term, NO_PLACE));                                            \
  }
  EACH_FOLD(FINISH)
  write_singles(o, &folded);
  report_faults(o);
}

// Folds the partial results of all tiles, and finishes.
INLINE void finish_tiles(Operands* o, local ulong2* scratch, local ulong2* warps) {
  ulong2 totals[FOLDS + 1];
  const ulong tiles = last_tile(o->origin + o->len) + 1;
#define FOLD_TILES(n, term, is_checked) \
  totals[n] = fold_partials_fold##n(partials_of(o, n), tiles, scratch, WARPS_OF(n));
  EACH_FOLD(FOLD_TILES)
  if (item_id() > 0) return;
#define CLOSE_TILES(n, term, is_checked) \
  totals[n] = close_tiles_fold##n(totals[n], partials_of(o, n));
  EACH_FOLD(CLOSE_TILES)
  finish_folds(o, totals);
}

// Ends a tile, whose runs began at the place `own`. In the phase WHOLE, the group that ends last
// finishes the folds.
INLINE void end_tile(Operands* o, const Runs* runs, uint own, local ulong2* scratch,
                     local ulong2* warps, local uint* is_last) {
  report_faults(o);
  ulong2 totals[FOLDS + 1];
#define FOLD_RUNS(n, term, is_checked) \
  totals[n] = fold_runs_fold##n(&runs->run##n, own, o->count, scratch, WARPS_OF(n));
  EACH_FOLD(FOLD_RUNS)
  const bool is_alone = o->phase == WHOLE && last_tile(o->len) == 0;
  if (item_id() == 0) {
#define CLOSE_TILE(n, term, is_checked)         \
  totals[n] = close_tile_fold##n(totals[n], 0); \
  if (!is_alone) partials_of(o, n)[o->origin / TILE_LEN + o->tile] = totals[n];
    EACH_FOLD(CLOSE_TILE)
    if (SINGLES > 0 && is_alone) finish_folds(o, totals);
  }
  // Without this, PoCL lets all work-items leave the kernel the way that the first does.
  if (!PTX && !CPU && STAGES + FOLDS > 0) barrier(CLK_LOCAL_MEM_FENCE);
#if LOOK_BACK && FOLDS > 0
  if (is_alone || o->phase != WHOLE) return;
  if (!arrives_last((global uint*)o->ledger, last_tile(o->len) + 1, is_last)) return;
  finish_tiles(o, scratch, warps);
#endif
}

#if FOLDS > 0

// One work-group, after the phase PART of the last chunk.
GROUP_KERNEL void finish_pass(PARAMETERS) {
  local ulong2 scratch[PTX ? 1 : GROUP_SIZE], warps[FOLD_WARPS];
  OPEN_PASS;
  finish_tiles(o, scratch, warps);
}

#endif
