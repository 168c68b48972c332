// Exact sums of integers; see partial.cl. A partial result is a 128-bit number, low word first, so
// only a total that does not fit is an overflow.

#if SIGNED_KEYS
#define WORD long
#else
#define WORD ulong
#endif

// What a lane sums in, which cannot wrap within a tile. Values of 64 bits are summed as two halves.
#if WIDENS && TILE_LEN / STEP_LEN < 32768
#define LANE_SUM VALUE
#else
#define LANE_SUM WORD
#endif

typedef struct {
  LANES(LANE_SUM) low, high;
} Run;

#define IDENTITY ((ulong2)0)
#define OF_NOTHING IDENTITY
#define PADDING(first) 0
#define close_tile(total, tile) (total)
#define reopen_tile(partial, first) (partial)
#define close_tiles(total, partials) (total)

// A comparison would give the carry too, but Oclgrind widens that wrongly once it is vectorised.
ACC combine(ACC a, ACC b) { return a + b + (ulong2)(0, hadd(a.x, b.x) >> 63); }

// The high word of x as a 128-bit number.
ulong sign_word(WORD x) { return x >> 32 >> 32; }

INLINE_ON_PTX void start_run(Run* run) { run->low.all = run->high.all = 0; }

INLINE_ON_PTX void take(Run* run, WIDE(VALUE) x, uint step) {
#if VALUE_BYTES == 4
  run->low.all += CONVERT(LANE_SUM, x);
#else
  run->low.all += x & (WORD)0xffffffff;
  run->high.all += x >> 32;
#endif
}

INLINE_ON_PTX ACC run_result(const Run* run, uint place) {
  WORD low = 0, high = 0;
  UNROLL for (uint k = 0; k < WIDTH; k++) low += run->low.lane[k], high += run->high.lane[k];
  return combine((ulong2)(low, sign_word(low)), (ulong2)((ulong)high << 32, high >> 32));
}

bool finish(ACC total, RESULT* result) {
  const RESULT narrow = (RESULT)total.x;
  *result = narrow;
  return (ulong)(WORD)narrow == total.x && sign_word(narrow) == total.y;
}
