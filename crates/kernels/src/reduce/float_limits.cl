// The minimum or maximum of floats, where it does not matter which of several equal ones it is; see
// partial.cl. That needs no places, and no second look at the values.
//
// With the bits of negative floats turned over, floats have the order of signed integers, and NaNs
// lie beyond both infinities. A partial result is the least and the greatest of those integers.

#if VALUE_BYTES == 4
#define SIGNED_KEY int
#else
#define SIGNED_KEY long
#endif

#define GREATEST ((SIGNED_KEY)(KEY_MAX >> 1))
#define TURNED(bits) ((bits) ^ ((bits) >> (8 * VALUE_BYTES - 1) & GREATEST))

#define IDENTITY as_ulong2((long2)(GREATEST, ~GREATEST))
#define OF_NOTHING IDENTITY
#define close_tile(total, tile) (total)
#define reopen_tile(partial, first) (partial)
#define close_tiles(total, partials) (total)

ACC combine(ACC a, ACC b) {
  return as_ulong2((long2)(min((long)a.x, (long)b.x), max((long)a.y, (long)b.y)));
}

#if PTX >= 80 && VALUE_BYTES == 4 && !FLUSHES

typedef float Run;

INLINE void start_run(Run* run) { *run = OP_MIN ? INFINITY : -INFINITY; }

INLINE void take(Run* run, WIDE(VALUE) x, uint step) {
  const LANES(VALUE) values = {x};
  UNROLL for (uint k = 0; k < WIDTH; k++)* run = limit_of_floats(OP_MIN, *run, values.lane[k]);
}

INLINE ACC run_result(const Run* run, uint place) { return (ulong2)((long)TURNED(as_int(*run))); }

#else

typedef struct {
  LANES(SIGNED_KEY) least, greatest;
} Run;

INLINE_ON_PTX void start_run(Run* run) { run->least.all = GREATEST, run->greatest.all = ~GREATEST; }

INLINE_ON_PTX void take(Run* run, WIDE(VALUE) x, uint step) {
  const WIDE(SIGNED_KEY) bits = AS(WIDE(SIGNED_KEY), x), keys = TURNED(bits);
  run->least.all = min(run->least.all, keys), run->greatest.all = max(run->greatest.all, keys);
}

INLINE_ON_PTX ACC run_result(const Run* run, uint place) {
  SIGNED_KEY least = GREATEST, greatest = ~GREATEST;
  UNROLL for (uint k = 0; k < WIDTH; k++) {
    least = min(least, run->least.lane[k]), greatest = max(greatest, run->greatest.lane[k]);
  }
  return as_ulong2((long2)(least, greatest));
}

#endif

bool finish(ACC total, RESULT* result) {
  const SIGNED_KEY least = (long)total.x, greatest = (long)total.y, infinity = KEY_INFINITY;
  const bool has_nan = greatest > infinity || least < ~infinity;
  *result = has_nan ? NAN : AS(VALUE, OP_MIN ? TURNED(least) : TURNED(greatest));
  return least <= greatest;
}
