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
void set_middle(Sturm* sturm, uint k, Interval interval, KEY tiny, global const int* facts) {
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
} State;

typedef char the_host_saves_a_whole_state[sizeof(State) <= STATE_BYTES ? 1 : -1];

global State* own_state(global uchar* saved) {
  return (global State*)saved + (get_global_id(0) - get_global_offset(0));
}

// Two work-items count the eigenvalues that round to at most each of two limits.
CHUNK_KERNEL void count_through(MATRIX_PARAMETERS, global uchar* saved, ulong rows_a_pass,
                                REAL2 limits, global uint* counts) {
  const REAL limit = get_global_id(0) == 0 ? limits.x : limits.y;
  const ulong start = get_global_offset(1) * rows_a_pass,
              end = min(start + rows_a_pass, (ulong)order);
  if (order == 0 || facts[IS_INVALID] || !(fabs(limit) < ldexp((REAL)1, facts[EXPONENT]))) {
    counts[get_global_id(0)] = facts[IS_INVALID] || limit < 0 ? 0 : order;
    return;
  }
  Sturm sturm;
  if (start == 0) {
    begin_counts(&sturm);
    set_middle(&sturm, 0, (Interval){key_of(limit), key_of(limit) + 1}, 0, facts);
  } else {
    sturm = own_state(saved)->sturm;
  }
  count_rows(&sturm, diagonal, off_diagonal, rows, facts, order, start, end);
  if (end < order) own_state(saved)->sturm = sturm;
  counts[get_global_id(0)] = counts_at(&sturm, 0).y;
}

// Eigenvalues `first` to `first + count`, in so many `rounds` over the rows. On a CPU a work-item
// halves WIDTH intervals a round. On a GPU `lanes` work-items share an eigenvalue: they test the
// points of the tree's next levels, numbered as in a heap, and then each walks down those levels.
GROUP_KERNEL void bisect(MATRIX_PARAMETERS, global uchar* saved, ulong rows_a_pass, REAL2 limits,
                         global REAL* eigenvalues, uint first, uint count, uint lanes, uint rounds,
                         REAL tolerance, global uint* status) {
  local uint sides[GROUP_SIZE];
  const uint lane = item_id() & (lanes - 1), place = get_global_id(0) / lanes * WIDTH;
  const uint own_node = max(lane, 1u), levels = max(31 - clz(lanes), 1u);
  const KEY bound = key_of(ldexp((REAL)1, facts[EXPONENT]));
  const KEY tiny = key_of(ldexp((REAL)1, facts[EXPONENT] - TINY_BITS));
  const ulong start = get_global_offset(1) * rows_a_pass, last = (ulong)rounds * order;
  const ulong end = min(start + rows_a_pass, last);

  State state;
  if (start == 0) {
    for (uint k = 0; k < WIDTH; k++) {
      const KEY reach = place + k < count && !facts[IS_INVALID] ? bound : 0;
      state.intervals[k] = (Interval){-reach, reach};
    }
  } else {
    state = *own_state(saved);
  }

  for (ulong round_start = start / order * order; round_start < end; round_start += order) {
    const uint from = sub_sat(start, round_start), to = min(end - round_start, (ulong)order);
    Interval tested[WIDTH];
    if (from == 0) begin_counts(&state.sturm);
    for (uint k = 0; k < WIDTH; k++) {
      tested[k] = state.intervals[k];
      for (int level = 30 - clz(own_node); level >= 0; level--) {
        tested[k] = narrowed(tested[k], own_node >> level & 1 ? ABOVE : BELOW, tiny, tolerance);
      }
      if (from == 0) set_middle(&state.sturm, k, tested[k], tiny, facts);
    }
    count_rows(&state.sturm, diagonal, off_diagonal, rows, facts, order, from, to);

#if WIDTH == 1
    sides[item_id()] = side_of(counts_at(&state.sturm, 0), first + place, tested[0], tiny);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint level = 0, node = 1; to == order && level < levels; level++) {
      const uint side = sides[item_id() - lane + (node & (lanes - 1))];
      state.intervals[0] = narrowed(state.intervals[0], side, tiny, tolerance);
      node = 2 * node + (side == ABOVE);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
#else
    for (uint k = 0; to == order && k < WIDTH; k++) {
      const uint side = side_of(counts_at(&state.sturm, k), first + place + k, tested[k], tiny);
      state.intervals[k] = narrowed(tested[k], side, tiny, tolerance);
    }
#endif
  }

  if (end < last) *own_state(saved) = state;
  for (uint k = 0; k < WIDTH; k++) {
    if (end < last || lane > 0 || place + k >= count) continue;
    const REAL value = number_of(state.intervals[k].low);
    if (isinf(value)) atomic_or(status, 1);
    // A coarse result must still lie in the range of values that was asked for.
    eigenvalues[place + k] = fmin(fmax(value, nextafter(limits.x, limits.y)), limits.y);
  }
}
