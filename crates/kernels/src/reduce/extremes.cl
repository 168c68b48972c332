// The first minimum or maximum; see partial.cl. A fold is a value's rank and its place. Where
// the value is wanted, a partial result in memory has its bits in place of its rank.
//
// The host defines OP_MIN, and WANTS_INDEX: whether the result is the place.

// The least rank wins. A NaN has the greatest key, and so the rank 0 either way.
#if OP_MIN
#define RANK_OF(type, bits) (KEY_OF(type, bits) + (KEY)FLOAT_KEYS)
#else
#define RANK_OF(type, bits) (~KEY_OF(type, bits))
#endif

// Equal integers are the same value, so it does not matter which of them was met.
#define KEEPS_STEPS (WANTS_INDEX || FLOAT_KEYS)

#define NOWHERE ULONG_MAX
#define IDENTITY ((ulong2)(KEY_MAX, NOWHERE))
#define OF_NOTHING IDENTITY
#define PADDING(first) (first)

// For each lane, the least rank so far and the first step that had it.
typedef struct {
  LANES(KEY) ranks, steps;
} Run;

ACC combine(ACC a, ACC b) {
  return (KEY)a.x < (KEY)b.x || ((KEY)a.x == (KEY)b.x && a.y < b.y) ? a : b;
}

INLINE_ON_PTX void start_run(Run* run) { run->ranks.all = KEY_MAX, run->steps.all = 0; }

INLINE_ON_PTX void take(Run* run, WIDE(VALUE) x, uint step) {
#if PTX
  // NVIDIA's compiler makes a mask of each comparison of vectors, and a predicate of one of
  // scalars.
  const LANES(KEY) bits = {AS(WIDE(KEY), x)};
  UNROLL for (uint k = 0; k < WIDTH; k++) {
    const KEY rank = RANK_OF(KEY, bits.lane[k]);
    if (KEEPS_STEPS && rank < run->ranks.lane[k]) run->steps.lane[k] = step;
    run->ranks.lane[k] = min(rank, run->ranks.lane[k]);
  }
#else
  const WIDE(KEY) bits = AS(WIDE(KEY), x), ranks = RANK_OF(WIDE(KEY), bits);
  if (KEEPS_STEPS) run->steps.all = ranks < run->ranks.all ? (WIDE(KEY))step : run->steps.all;
  run->ranks.all = min(ranks, run->ranks.all);
#endif
}

// A lane that holds only padding never wins, since the tile's first value comes before it.
INLINE_ON_PTX ACC run_result(const Run* run, uint place) {
  KEY rank = KEY_MAX;
  uint first = UINT_MAX;
  UNROLL for (uint k = 0; k < WIDTH; k++) {
    const uint found = place + (uint)run->steps.lane[k] * STEP_LEN + k;
    if (run->ranks.lane[k] < rank || (run->ranks.lane[k] == rank && found < first)) {
      rank = run->ranks.lane[k], first = found;
    }
  }
  return (ulong2)(rank, first);
}

#if WANTS_INDEX

#define close_tile(total, tile) (total)
#define close_tiles(total, partials) (total)

ACC reopen_tile(ACC partial, ulong first) {
  return partial.y == NOWHERE ? IDENTITY : (ulong2)(partial.x, first + partial.y);
}

#else

ACC close_tile(ACC total, global const STORED* tile) {
  if (total.y == NOWHERE) return total;
  // An integer's rank is its own inverse.
  const KEY rank = total.x;
  return (ulong2)(FLOAT_KEYS ? AS(KEY, (VALUE)load_value(tile + total.y)) : RANK_OF(KEY, rank),
                  total.y);
}

ACC reopen_tile(ACC partial, ulong first) {
  const KEY bits = (KEY)partial.x;
  return partial.y == NOWHERE ? IDENTITY : (ulong2)(RANK_OF(KEY, bits), first + partial.y);
}

ACC close_tiles(ACC total, global const HANDED_OVER ACC* partials) {
  return total.y == NOWHERE ? total : (ulong2)(partials[total.y / TILE_LEN].x, total.y);
}

#endif

bool finish(ACC total, RESULT* result) {
#if WANTS_INDEX
  *result = total.y;
#else
  *result = (RESULT)AS(VALUE, (KEY)total.x);
#endif
  return total.y != NOWHERE;
}
