// The first minimum or maximum; see partial.cl. A partial result is a value's bits and its place.
// The host defines OP_MIN, and WANTS_INDEX: whether the result is the place.

// The least rank wins. A NaN has the greatest key, and so the rank 0 either way.
#if OP_MIN
#define RANK_OF(type, bits) (KEY_OF(type, bits) + (KEY)FLOAT_KEYS)
#else
#define RANK_OF(type, bits) (~KEY_OF(type, bits))
#endif

#define NOWHERE ULONG_MAX
#define IDENTITY ((ulong2)(0, NOWHERE))
#define OF_NOTHING IDENTITY
#define PADDING(first) (first)
#define placed(partial, first) add_sat(partial, (ulong2)(0, first))

// A lane that finds nothing better than the tile's first value keeps the step 0.
typedef struct {
  LANES(KEY) ranks, steps;
} Run;

KEY rank_of(KEY bits) { return RANK_OF(KEY, bits); }

ACC combine(ACC a, ACC b) {
  if (a.y == NOWHERE) return b;
  if (b.y == NOWHERE) return a;
  const KEY first = rank_of((KEY)a.x), second = rank_of((KEY)b.x);
  return first < second || (first == second && a.y < b.y) ? a : b;
}

Run start_run(VALUE first) {
  Run run;
  run.ranks.all = rank_of(AS(KEY, first));
  run.steps.all = 0;
  return run;
}

void take(Run* run, WIDE(VALUE) x, uint step) {
  const WIDE(KEY) bits = AS(WIDE(KEY), x), ranks = RANK_OF(WIDE(KEY), bits);
  run->steps.all = ranks < run->ranks.all ? (WIDE(KEY))(step + 1) : run->steps.all;
  run->ranks.all = min(ranks, run->ranks.all);
}

ACC lane_result(const Run* run, uint lane, global const STORED* tile, uint place) {
  const uint step = (uint)run->steps.lane[lane];
  const uint found = step == 0 ? 0 : place + (step - 1) * STEP_LEN;
  return (ulong2)(AS(KEY, (VALUE)load_value(tile + found)), found);
}

bool finish(ACC total, global RESULT* result) {
#if WANTS_INDEX
  *result = total.y;
#else
  *result = (RESULT)AS(VALUE, (KEY)total.x);
#endif
  return total.y != NOWHERE;
}
