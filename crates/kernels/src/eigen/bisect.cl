// Eigenvalues by bisection of the numbers' bit patterns, so that each is found to its last bit
// whatever its size.
//
// Every eigenvalue descends the same tree of points. So the results ascend, and none depends on
// which others are wanted. An interval is cut at its number with the most trailing zeros, and a
// point that proves to be the eigenvalue ends the search, so simple matrices come out exact.
//
// A long search goes in passes of `rows_a_pass` rows, between which a work-item's state is `saved`.

// Keys are ordered as their numbers are, and neighbouring numbers have neighbouring keys.
KEY key_of(REAL x) { return x < 0 ? -AS(KEY, -x) : AS(KEY, fabs(x)); }
REAL number_of(KEY key) { return key < 0 ? -AS(REAL, -key) : AS(REAL, key); }

// An eigenvalue lies between two keys. It is found once they are equal.
typedef struct {
  KEY low, high;
} Interval;

// Where an eigenvalue lies, seen from a point.
enum { BELOW, AT, ABOVE };

// An interval around 0 is first cut at plus and minus `tiny`, which keeps all but the tiny
// eigenvalues away from the slower count.
KEY middle(Interval interval, KEY tiny) {
  const KEY low = interval.low, high = interval.high;
  if (low < 0 && high > 0) return high > tiny ? tiny : low < -tiny ? -tiny : 0;
  return (BITS)(high - 1) & ~(BITS)0 << (SIGN_SHIFT - clz((BITS)(low ^ (high - 1))));
}

// Between two neighbouring numbers, the point halfway decides which is nearer.
void set_middle(Sturm* sturm, uint k, Interval interval, KEY tiny, Facts facts) {
  const KEY low = interval.low, high = interval.high;
  if (low == high) return;
  const int direction = low + 1 < high ? 0 : low < 0 ? -1 : 1;
  const KEY key = direction == 0 ? middle(interval, tiny) : low < 0 ? high : low;
  set_point(sturm, k, number_of(key), direction, facts);
}

uint side_of(uint2 counts, uint index, Interval interval, KEY tiny) {
  const uint side = index < counts.x ? BELOW : index < counts.y ? AT : ABOVE;
  if (side != AT || interval.low >= 0 || interval.high <= 0) return side;
  // Rounding can make plus or minus `tiny` look like an eigenvalue that is really 0.
  const KEY cut = middle(interval, tiny);
  return cut > 0 ? BELOW : cut < 0 ? ABOVE : AT;
}

Interval narrowed(Interval interval, uint side, KEY tiny, REAL tolerance) {
  KEY low = interval.low, high = interval.high;
  if (low + 1 >= high) {
    low = high = side == ABOVE ? high : low;
  } else {
    if (side != BELOW) low = middle(interval, tiny);
    if (side != ABOVE) high = middle(interval, tiny);
    const REAL width = number_of(high) - number_of(low);
    if (width < tolerance) low = high = key_of(number_of(low) + width / 2);
  }
  return (Interval){low, high};
}

// A work-item's state. The host gives it STATE_BYTES in `saved`.
typedef struct {
  Sturm sturm;
  Interval intervals[WIDTH];
  Facts facts;
} State;

typedef char the_host_saves_a_whole_state[sizeof(State) <= STATE_BYTES ? 1 : -1];

global State* own_state(global uchar* saved) {
  return (global State*)saved + (get_global_id(0) - get_global_offset(0));
}

// The status of an eigenvalue that does not fit. That of an entry which is not finite is greater.
#define OVERFLOWED 1

#define MATRIX_PARAMETERS                                                                        \
  global const REAL *diagonal, global const REAL *off_diagonal, uint order, global uchar *saved, \
      ulong rows_a_pass, REAL2 limits, global uint *status

// Learns the matrix's facts in a search's first pass, and goes on with the `state` in a later one.
__attribute__((always_inline)) void open_matrix(Matrix* matrix, bool is_first, State* state,
                                                global uchar* saved, global uint* status,
                                                local REAL2* scratch) {
  examine(&state->facts, matrix->diagonal, matrix->off_diagonal, is_first ? matrix->order : 0,
          status, scratch);
  if (!is_first) *state = *own_state(saved);
  matrix->facts = state->facts;
}

// One work-group counts the eigenvalues that round to at most each of two limits.
GROUP_KERNEL void count_through(MATRIX_PARAMETERS, global uint* counts) {
  local REAL2 rows[STAGED_ROWS];
  Staged staged = {rows, 0, 0};
  const ulong start = get_global_offset(1) * rows_a_pass,
              end = min(start + rows_a_pass, (ulong)order);
  State state;
  Matrix matrix = {diagonal, off_diagonal, order};
  open_matrix(&matrix, start == 0, &state, saved, status, rows);
  const REAL bound = ldexp((REAL)1, matrix.facts.exponent);
  if (start == 0) begin_counts(&state.sturm);
  for (uint k = 0; k < WIDTH && item_id() + k < 2; k++) {
    const REAL limit = item_id() + k == 0 ? limits.x : limits.y;
    if (start > 0 || !(fabs(limit) < bound)) continue;
    set_middle(&state.sturm, k, (Interval){key_of(limit), key_of(limit) + 1}, 0, matrix.facts);
  }
  count_rows(&state.sturm, matrix, &staged, start, end);
  if (end < order) *own_state(saved) = state;
  for (uint k = 0; k < WIDTH && item_id() + k < 2; k++) {
    const REAL limit = item_id() + k == 0 ? limits.x : limits.y;
    const uint count = fabs(limit) < bound ? counts_at(&state.sturm, k).y : limit < 0 ? 0 : order;
    counts[item_id() + k] = matrix.facts.is_invalid ? 0 : count;
  }
}

// What a work-item looks for: `count` eigenvalues from the one at `first`, of which it has the one
// at `place`, and on a CPU WIDTH of them. On a GPU `lanes` work-items share an eigenvalue.
typedef struct {
  uint first, count, place, lanes;
  REAL tolerance;
} Wanted;

// The depth of the tree of points is LEVELS, and a round goes down so many.
uint levels_a_round(uint lanes) { return max(31 - clz(lanes), 1u); }

// The rows of all rounds of a search.
ulong rows_in_all(uint order, uint lanes) {
  return (ulong)((LEVELS - 1) / levels_a_round(lanes) + 1) * order;
}

// Takes a search from row `start` of its rounds to row `end`. The work-items that share an
// eigenvalue test the points of the tree's next levels, numbered as in a heap, and then each walks
// down those levels.
__attribute__((always_inline)) void search(State* state, Matrix matrix, Wanted wanted, ulong start,
                                           ulong end, local REAL2* rows, local uint* sides) {
  const uint order = matrix.order, lane = item_id() & (wanted.lanes - 1), own_node = max(lane, 1u);
  const uint index = wanted.first + wanted.place;
  const KEY bound = key_of(ldexp((REAL)1, matrix.facts.exponent));
  const KEY tiny = key_of(ldexp((REAL)1, matrix.facts.exponent - TINY_BITS));
  Staged staged = {rows, 0, 0};
  for (uint k = 0; start == 0 && k < WIDTH; k++) {
    const KEY reach = wanted.place + k < wanted.count && !matrix.facts.is_invalid ? bound : 0;
    state->intervals[k] = (Interval){-reach, reach};
  }

  for (ulong round_start = start / max(order, 1u) * order; round_start < end;
       round_start += order) {
    const uint from = sub_sat(start, round_start), to = min(end - round_start, (ulong)order);
    Interval tested[WIDTH];
    if (from == 0) begin_counts(&state->sturm);
    for (uint k = 0; k < WIDTH; k++) {
      tested[k] = state->intervals[k];
      for (int level = 30 - clz(own_node); level >= 0; level--) {
        tested[k] =
            narrowed(tested[k], own_node >> level & 1 ? ABOVE : BELOW, tiny, wanted.tolerance);
      }
      if (from == 0) set_middle(&state->sturm, k, tested[k], tiny, matrix.facts);
    }
    count_rows(&state->sturm, matrix, &staged, from, to);

#if WIDTH == 1
    sides[item_id()] = side_of(counts_at(&state->sturm, 0), index, tested[0], tiny);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint level = 0, node = 1; to == order && level < levels_a_round(wanted.lanes); level++) {
      const uint side = sides[item_id() - lane + (node & (wanted.lanes - 1))];
      state->intervals[0] = narrowed(state->intervals[0], side, tiny, wanted.tolerance);
      node = 2 * node + (side == ABOVE);
    }
#else
    for (uint k = 0; to == order && k < WIDTH; k++) {
      const uint side = side_of(counts_at(&state->sturm, k), index + k, tested[k], tiny);
      state->intervals[k] = narrowed(tested[k], side, tiny, wanted.tolerance);
    }
#endif
  }
}

// Whether this work-item writes its eigenvalue `k`.
bool writes(Wanted wanted, uint k) {
  return (item_id() & (wanted.lanes - 1)) == 0 && wanted.place + k < wanted.count;
}

// Eigenvalues `first` to `first + count`.
GROUP_KERNEL void bisect(MATRIX_PARAMETERS, global REAL* eigenvalues, uint first, uint count,
                         uint lanes, REAL tolerance) {
  local REAL2 rows[STAGED_ROWS];
  local uint sides[GROUP_SIZE];
  const Wanted wanted = {first, count, get_global_id(0) / lanes * WIDTH, lanes, tolerance};
  const ulong start = get_global_offset(1) * rows_a_pass,
              last = count > 0 ? rows_in_all(order, lanes) : 0;
  const ulong end = min(start + rows_a_pass, last);
  State state;
  Matrix matrix = {diagonal, off_diagonal, order};
  open_matrix(&matrix, start == 0, &state, saved, status, rows);
  search(&state, matrix, wanted, start, matrix.facts.is_invalid ? 0 : end, rows, sides);
  if (end < last) *own_state(saved) = state;
  for (uint k = 0; k < WIDTH; k++) {
    if (end < last || !writes(wanted, k)) continue;
    const REAL value = number_of(state.intervals[k].low);
    if (isinf(value)) atomic_max(status, OVERFLOWED);
    // A coarse result must still lie in the range of values that was asked for.
    eigenvalues[wanted.place + k] = fmin(fmax(value, nextafter(limits.x, limits.y)), limits.y);
  }
}

// All eigenvalues of a batch of short matrices, each of which has so many work-groups; see
// batch.rs. A matrix that is not finite gets NaNs.
GROUP_KERNEL void bisect_each(global const void* batch, global void* results, uint shares) {
  local REAL2 rows[STAGED_ROWS];
  local uint sides[GROUP_SIZE];
  const uint4 entry = ((global const uint4*)batch)[get_group_id(0) / shares];
  const uint order = entry.y, item = get_global_id(0) % (shares * GROUP_SIZE);
  const uint spare = WIDTH > 1 ? 1 : min(shares * GROUP_SIZE / max(order, 1u), (uint)WARP_SIZE);
  const uint lanes = spare < 4 ? 1 : 1 << (31 - clz(spare));
  const Wanted wanted = {0, order, item / lanes * WIDTH, lanes, 0};
  const bool has_work = (item - item_id()) / lanes * WIDTH < order;
  global const REAL* diagonal = (global const REAL*)batch + entry.x;
  State state;
  Matrix matrix = {diagonal, diagonal + order, has_work ? order : 0};
  open_matrix(&matrix, true, &state, 0, 0, rows);
  search(&state, matrix, wanted, 0, rows_in_all(matrix.order, lanes), rows, sides);
  for (uint k = 0; k < WIDTH; k++) {
    const REAL value = matrix.facts.is_invalid ? NAN : number_of(state.intervals[k].low);
    if (writes(wanted, k)) ((global REAL*)results)[entry.x + wanted.place + k] = value;
  }
}
