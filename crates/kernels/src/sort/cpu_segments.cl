// The sort of short segments on a CPU, one after another.

// Up to so many keys, counting those that go before each is faster than the passes of a radix sort.
#define MOST_COUNTED 64

void sort_by_counting(Ends ends, uint len) {
  KEY ranks[MOST_COUNTED];
  for (uint k = 0; k < len; k++) ranks[k] = rank_of(ends.keys[k]);
  for (uint k = 0; k < len; k++) {
    uint to = 0;
    for (uint other = 0; other < len; other++) {
      to += (ranks[other] < ranks[k]) | ((ranks[other] == ranks[k]) & (other < k));
    }
    move_key(ends, k, to);
  }
}

CHUNK_KERNEL void sort_short_segments(SHORT_PARAMETERS) {
  OPEN_WINDOW;
  uint start = UINT_MAX;
  for (uint word = 0; word < HEAD_WORDS; word++) {
    for (uint bits = window_heads[word]; bits; bits &= bits - 1) {
      const uint head = word * 32 + lowest_bit(bits), count = head - start;
      if (start != UINT_MAX && count <= min(MOST_COUNTED, WINDOW)) {
        sort_by_counting(from_key(ends, start), count);
      } else if (start != UINT_MAX && count <= WINDOW) {
        sort_share(from_key(ends, start), count, 0, 1);
      }
      if (head >= WINDOW) return;
      start = head;
    }
  }
}
