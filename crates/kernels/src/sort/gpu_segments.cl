// The sort of short segments on a GPU. Each key first counts the keys that go before it in its run
// of RUN_LEN. Then runs are merged in pairs: each key finds its place in the other run by
// bisection. Only the keys' numbers move, in local memory.

#define RUN_LEN 32
// How many windows ahead the L2 cache is asked for keys.
#define AHEAD 1024
#define NO_HEAD (2 * WINDOW)

typedef struct {
  uint heads[HEAD_WORDS];
  // The last head before each word, and the first after it.
  ushort before[HEAD_WORDS], after[HEAD_WORDS];
} Heads;

// The start and the end of the segment that holds a place.
INLINE_ON_PTX uint2 segment_at(local const Heads* heads, uint place) {
  const uint word = place / 32, up_to = heads->heads[word] & ((2u << place % 32) - 1);
  const uint beyond = heads->heads[word] ^ up_to;
  return (uint2)(up_to ? word * 32 + 31 - clz(up_to) : heads->before[word],
                 beyond ? word * 32 + lowest_bit(beyond) : heads->after[word]);
}

// The whole group calls this.
INLINE_ON_PTX void link_heads(local Heads* heads) {
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint word = item_id(); word < HEAD_WORDS; word += GROUP_SIZE) {
    uint low = word, high = word + 1;
    while (low > 0 && !heads->heads[low - 1]) low--;
    while (high < HEAD_WORDS && !heads->heads[high]) high++;
    heads->before[word] = low > 0 ? low * 32 - 1 - clz(heads->heads[low - 1]) : NO_HEAD;
    heads->after[word] = high < HEAD_WORDS ? high * 32 + lowest_bit(heads->heads[high]) : NO_HEAD;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
}

// How many of `count` keys in order go before this one. Equal keys go before it if they came before
// it.
INLINE_ON_PTX uint keys_before(local const KEY* ranks, local const ushort* order, uint count,
                               KEY rank, bool came_before, uint width) {
  if (count == 0 || (came_before && rank == KEY_MAX)) return count;
  const KEY bound = rank + came_before;
  if (ranks[order[count - 1]] < bound) return count;
  local const ushort *found = order - 1, *last = order + count - 1;
  PARTLY_UNROLL_ON_PTX for (uint step = width / 2; step > 0; step /= 2) {
    if (ranks[*(found + step < last ? found + step : last)] < bound) found += step;
  }
  return found + 1 - order;
}

GROUP_KERNEL void sort_short_segments(SHORT_PARAMETERS) {
  local KEY ranks[2 * WINDOW];
  local ushort orders[2][2 * WINDOW];
  local Heads own_heads;
  local Heads* heads = &own_heads;
  local uint longest;
  OPEN_WINDOW;
  if (marks[1] == len) return;
  if (item_id() == 0 && len - window >= (AHEAD + 1) * WINDOW) {
    prefetch_bytes(ends.keys + AHEAD * WINDOW, WINDOW * KEY_BYTES);
  }
  if (item_id() == 0) longest = 0;
  for (uint word = item_id(); word < HEAD_WORDS; word += GROUP_SIZE)
    heads->heads[word] = window_heads[word];
  const uint count = min(len - window, (uint)WINDOW);
  KEY own[WINDOW / GROUP_SIZE];
  UNROLL_ON_PTX for (uint k = 0; k < WINDOW / GROUP_SIZE; k++) own[k] =
      ends.keys[min(k * GROUP_SIZE + item_id(), count - 1)];
  UNROLL_ON_PTX for (uint k = 0; k < WINDOW / GROUP_SIZE; k++) {
    ranks[k * GROUP_SIZE + item_id()] = rank_of(own[k]);
  }
  link_heads(heads);
  const uint2 last = segment_at(heads, count - 1);
  const uint first = heads->heads[0] & 1 ? 0 : segment_at(heads, 0).y;
  const uint end = last.x == NO_HEAD                               ? 0
                   : last.y == NO_HEAD || last.y - last.x > WINDOW ? last.x
                                                                   : last.y;
  for (uint place = WINDOW + item_id(); place < end; place += GROUP_SIZE) {
    ranks[place] = rank_of(ends.keys[place]);
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  for (uint place = first + item_id(); place < end; place += GROUP_SIZE) {
    const uint2 segment = segment_at(heads, place);
    const uint run = place - (place - segment.x) % RUN_LEN, run_end = min(run + RUN_LEN, segment.y);
    const KEY rank = ranks[place];
    uint to = run;
    PARTLY_UNROLL_ON_PTX for (uint other = run; other < run_end; other++) {
      to += KEY_BYTES == 8 ? ranks[other] < rank || (ranks[other] == rank && other < place)
                           : upsample((uint)ranks[other], other) < upsample((uint)rank, place);
    }
    if (segment.y - segment.x <= RUN_LEN) {
      move_key(from_key(ends, segment.x), place - segment.x, to - segment.x);
    } else {
      orders[0][to] = place;
      if (place == segment.x) atomic_max(&longest, segment.y - segment.x);
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  const uint widest = longest;
  for (uint width = RUN_LEN, turn = 0; width < widest; width *= 2, turn ^= 1) {
    for (uint place = first + item_id(); place < end; place += GROUP_SIZE) {
      const uint2 segment = segment_at(heads, place);
      const uint at = place - segment.x, segment_len = segment.y - segment.x;
      if (segment_len <= width) continue;
      const uint key = orders[turn][place], other = (at ^ width) & -width;
      const uint to = (at & ~width) + keys_before(ranks, orders[turn] + segment.x + other,
                                                  min(sub_sat(segment_len, other), width),
                                                  ranks[key], at & width, width);
      if (segment_len <= 2 * width) {
        move_key(from_key(ends, segment.x), key - segment.x, to);
      } else {
        orders[turn ^ 1][segment.x + to] = key;
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
}
