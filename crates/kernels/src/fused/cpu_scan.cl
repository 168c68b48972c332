// A scan in a CPU's pass: a step's values become their results as the step goes by. The host
// defines SCANNED, their field in a Step.

typedef struct {
#if IN_EIGHTS
  ACC8 carry;
#else
  ACC base, own;
#endif
  RESULT before;
} Running;

INLINE void start_scan(Running* running, const Operands* o) {
  const ACC base = base_of(o, o->tile);
#if IN_EIGHTS
  running->carry = base;
#else
  running->base = base, running->own = first_own(base);
#endif
  running->before = to_result(base);
}

// Tells whether the step goes on, which it does not while only the tile's total is wanted.
INLINE bool scan_step(Running* running, Operands* o, Step* step, ulong at) {
#if IN_EIGHTS
  const ACC8 x = AS(ACC8, step->SCANNED.all);
  if (o->phase == STAGE) return running->carry = COMBINE8(running->carry, x), false;
  ACC8 before, wraps = 0;
  step->SCANNED.all = AS(RESULT8, scan_eight(x, &running->carry, &before, &wraps));
  const bool may_overflow = OP_SUM && has_wrapped(wraps);
#else
  if (o->phase == STAGE) {
    UNROLL for (uint k = 0; k < WIDTH; k++) {
      running->own = combine(running->own, to_acc(step->SCANNED.lane[k]));
    }
    return false;
  }
  const Step values = *step;
  UNROLL for (uint k = 0; k < WIDTH; k++) {
    running->own = combine(running->own, to_acc(values.SCANNED.lane[k]));
    step->SCANNED.lane[k] = output(running->base, running->own, running->own);
  }
  const bool may_overflow = OP_SUM && !all(isfinite(step->SCANNED.all));
#endif
  if (may_overflow) {
    UNROLL for (uint k = 0; k < WIDTH; k++) {
      const RESULT before = k > 0 ? step->SCANNED.lane[k - 1] : running->before;
#if !IN_EIGHTS
      if (isfinite(values.SCANNED.lane[k]))
#endif
        note_overflow(o, before, step->SCANNED.lane[k], at + k);
    }
  }
  running->before = step->SCANNED.lane[WIDTH - 1];
  return true;
}

// Tells whether the pass goes on after its tile.
INLINE bool end_scan(const Running* running, const Operands* o) {
#if IN_EIGHTS
  const union {
    ACC8 all;
    ACC lane[8];
  } totals = {running->carry};
  ACC total = IDENTITY;
  for (uint k = 0; k < 8; k++) total = combine(total, totals.lane[k]);
  return leave_total(o, total);
#else
  return leave_total(o, running->own);
#endif
}
