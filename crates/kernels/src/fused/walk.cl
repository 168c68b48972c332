// The hooks of steps.cl for a pass that takes each step through all of its stages at once. On a GPU
// that is a pass without scans or a selection, and on a CPU it is every pass.
//
// The host defines EACH_SCAN(stage), and EACH_KEPT(output) for a selection, whose count is the last
// stage.

#define RUNNING_FIELD(n) Running_stage##n running##n;

typedef struct {
  Operands* o;
  Runs runs;
  EACH_SCAN(RUNNING_FIELD)
  ulong next, end;  // where the tile's next kept value goes, and where the next tile's go
} Walk;

#if KEEPS

INLINE void start_keeping(Walk* walk, const Operands* o) {
  walk->next = COUNTING(base_of)(o, o->tile);
  walk->end = o->phase == PART ? COUNTING(base_of)(o, o->tile + 1) : o->len;
}

// Each value is written, and the next overwrites it unless it is kept. So no branch depends on
// them.
INLINE void keep_step(Walk* walk, const Operands* o, const Step* step, uint count) {
#define IS_KEPT (k < count ? step->kept.lane[k] & 1 : 0)
#define KEEP(n) o->output##n[walk->next] = step->output##n.lane[k];
  if (!writes_outputs(o)) {
    uint kept = 0;
    UNROLL for (uint k = 0; k < WIDTH; k++) kept += IS_KEPT;
    walk->next += kept;
    return;
  }
  UNROLL for (uint k = 0; k < WIDTH; k++) {
    if (walk->next < walk->end) {
      EACH_KEPT(KEEP)
    }
    walk->next += IS_KEPT;
  }
}

#endif

INLINE void take_loaded(Walk* walk, const Loaded* loaded, ulong at, uint index, uint count) {
  Operands* o = walk->o;
  Step step;
#define SCAN_STEP(n)                    \
  hook##n(o, loaded, &step, at, count); \
  if (!scan_step_stage##n(&walk->running##n, o, &step, at)) return;
  EACH_SCAN(SCAN_STEP)
  last_hook(o, loaded, &step, at, count);
#if KEEPS
  keep_step(walk, o, &step, count);
#endif
  end_step(o, &walk->runs, &step, at, index, count);
}

#define load_step(walk, at, loaded) load_aligned_step((walk)->o, at, loaded)
#define take_step(walk, loaded, at, step) take_loaded(walk, loaded, at, step, WIDTH)

INLINE void take_loose_step(Walk* walk, ulong at, uint step) {
  Loaded loaded;
  load_loose_step(walk->o, at, &loaded);
  take_step(walk, &loaded, at, step);
}

INLINE void take_last_step(Walk* walk, ulong at, uint step, uint count) {
  Loaded loaded;
  load_short_step(walk->o, at, count, &loaded);
  take_loaded(walk, &loaded, at, step, count);
}
