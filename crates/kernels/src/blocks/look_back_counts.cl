// Look-back for many counts a tile, each by a work-item of its own.
//
// The states of look_back.cl would take a quarter of a sort's memory here, so a state is one word,
// which starts as 0: a tile's own count plus 1, or FIRST_PREFIX plus the count through that tile.

#define FIRST_PREFIX 0x10000u

// The host defines STATES_A_STEP: how many states are read at once, which shares one wait for
// memory among them. More cost traffic.

#if PTX

void store_state(global uint* state, uint word) {
  asm volatile("st.relaxed.gpu.global.u32 [%0], %1;" ::"l"(state), "r"(word) : "memory");
}

uint load_state(global uint* state) {
  uint word;
  asm volatile("ld.relaxed.gpu.global.u32 %0, [%1];" : "=r"(word) : "l"(state) : "memory");
  return word;
}

#else

void store_state(global uint* state, uint word) { atomic_xchg(state, word); }
uint load_state(global uint* state) { return atomic_or(state, 0); }

#endif

// `count` is below FIRST_PREFIX - 1.
void publish_count(global uint* state, uint count) { store_state(state, count + 1); }

// The sum of the counts of `tiles` earlier tiles, whose states lie `stride` apart before `state`.
uint count_earlier_tiles(global uint* state, uint tiles, uint stride) {
  uint before = 0;
  for (;; tiles -= STATES_A_STEP, state -= STATES_A_STEP * stride) {
    uint words[STATES_A_STEP];
    UNROLL_ON_PTX for (uint k = 0; k < STATES_A_STEP; k++) {
      words[k] = k < tiles ? load_state(state - (k + 1) * stride) : FIRST_PREFIX;
    }
    UNROLL_ON_PTX for (uint k = 0; k < STATES_A_STEP; k++) {
      while (words[k] == 0) words[k] = load_state(state - (k + 1) * stride);
      if (words[k] >= FIRST_PREFIX) return before + (words[k] - FIRST_PREFIX);
      before += words[k] - 1;
    }
  }
}

// The same, which also tells the later tiles. The tile has published `count`.
uint look_back_count(global uint* state, uint tiles, uint stride, uint count) {
  const uint before = count_earlier_tiles(state, tiles, stride);
  store_state(state, FIRST_PREFIX + before + count);
  return before;
}
