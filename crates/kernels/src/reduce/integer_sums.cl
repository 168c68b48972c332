// Exact sums of integers; see partial.cl. A partial result is a 128-bit number, low word first, so
// only a total that does not fit is an overflow.

#if SIGNED_KEYS
#define WORD long
#else
#define WORD ulong
#endif

// The sums of the values' halves, which cannot wrap within a tile.
typedef struct {
  LANES(WORD) low, high;
} Run;

#define IDENTITY ((ulong2)0)
#define OF_NOTHING IDENTITY
#define PADDING(first) 0
#define placed(partial, first) (partial)

// A comparison would give the carry too, but Oclgrind widens that wrongly once it is vectorised.
ACC combine(ACC a, ACC b) { return a + b + (ulong2)(0, hadd(a.x, b.x) >> 63); }

// The high word of x as a 128-bit number.
ulong sign_word(WORD x) { return x >> 32 >> 32; }

Run start_run(VALUE first) {
  Run run;
  run.low.all = run.high.all = 0;
  return run;
}

void take(Run* run, WIDE(VALUE) x, uint step) {
#if VALUE_BYTES == 4
  run->low.all += CONVERT(WORD, x);
#else
  run->low.all += x & (WORD)0xffffffff;
  run->high.all += x >> 32;
#endif
}

ACC lane_result(const Run* run, uint lane, global const STORED* tile, uint place) {
  const WORD low = run->low.lane[lane], high = run->high.lane[lane];
  return combine((ulong2)(low, sign_word(low)), (ulong2)((ulong)high << 32, high >> 32));
}

bool finish(ACC total, global RESULT* result) {
  const RESULT narrow = (RESULT)total.x;
  *result = narrow;
  return (ulong)(WORD)narrow == total.x && sign_word(narrow) == total.y;
}
