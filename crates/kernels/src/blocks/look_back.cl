// Decoupled look-back (Merrill and Garland, 2016): a tile publishes its total, folds those of the
// tiles before it back to one that knows its prefix, and publishes its own prefix.
//
// A tile's state has at least 32 bytes, which keeps neighbours out of its cache sector. Its tag
// stands apart from its value, since any bits can be a sum, and names the launch's generation, so
// that nothing needs clearing between launches. The first state holds the ticket counter.

#define BITS_WORDS (sizeof(ACC_BITS) / 4)
#define STATE_WORDS (4 * BITS_WORDS)
#define TOTAL_TAG(generation) (2 * (generation))
#define PREFIX_TAG(generation) (2 * (generation) + 1)

// Places of local memory that look_back() needs.
#define LOOK_BACK_DEPTH 256
#define LOOK_BACK_SCRATCH (GROUP_SIZE > LOOK_BACK_DEPTH ? GROUP_SIZE : LOOK_BACK_DEPTH)

typedef union {
  ACC_BITS bits;
  uint words[BITS_WORDS];
} StateBits;

global uint* state_of(global uint* states, ulong tile) { return states + (tile + 1) * STATE_WORDS; }

#if PTX

// NVIDIA's cards start work-groups in order, so every earlier tile is running or done.
#define claim_tile(states, tiles, ticket) group_id()

// Each 64-bit word holds the tag beside 32 bits of the value, so a torn read shows as two tags.
INLINE_ON_PTX void publish(global uint* state, uint tag, ACC_BITS bits) {
  const StateBits all = {bits};
  UNROLL for (uint k = 0; k < BITS_WORDS; k += 2) {
    asm volatile("st.relaxed.gpu.global.v2.u64 [%0], {%1, %2};" ::"l"(state + 2 * k),
                 "l"(upsample(tag, all.words[k])), "l"(upsample(tag, all.words[k + 1]))
                 : "memory");
  }
}

INLINE_ON_PTX uint peek(global uint* state, ACC* value) {
  ulong tagged[BITS_WORDS];
  UNROLL for (uint k = 0; k < BITS_WORDS; k += 2) {
    asm volatile("ld.relaxed.gpu.global.v2.u64 {%0, %1}, [%2];"
                 : "=l"(tagged[k]), "=l"(tagged[k + 1])
                 : "l"(state + 2 * k)
                 : "memory");
  }
  StateBits all;
  uint tag = tagged[0] >> 32;
  UNROLL for (uint k = 0; k < BITS_WORDS; k++) {
    all.words[k] = (uint)tagged[k];
    if ((uint)(tagged[k] >> 32) != tag) tag = 0;
  }
  *value = from_bits(all.bits);
  return tag;
}

#if COMMUTES
// The fold of all lanes' x, in a fixed order that is not theirs.
ACC warp_reduce(ACC x) {
#if PTX >= 80 && OP_SUM && ACC_BYTES == 4
  asm volatile("redux.sync.add.u32 %0, %0, 0xffffffff;" : "+r"(x));
#else
  UNROLL for (uint step = 16; step > 0; step /= 2) x = combine(x, from_lane(x, lane_id() ^ step));
#endif
  return x;
}
#endif

// The first warp reads 32 states a step.
#define looks_back() (warp_id() == 0)

ACC fold_earlier_tiles(global uint* states, ulong tile, uint generation, local ACC* behind) {
  ACC before = IDENTITY;
  for (uint depth = 0;; depth += 32) {
    const long earlier = (long)tile - 1 - depth - lane_id();
    ACC value = IDENTITY;
    uint prefixes, needed;
    bool wait;
    do {
      uint tag = PREFIX_TAG(generation);
      if (earlier >= 0) tag = peek(state_of(states, earlier), &value);
      prefixes = ballot(tag == PREFIX_TAG(generation));
      needed = prefixes ^ (prefixes - 1);
      wait = (ballot(tag / 2 != generation) & needed) != 0;
      if (!COMMUTES && depth + 32 == LOOK_BACK_DEPTH && prefixes == 0) wait = true;
    } while (wait);
#if !COMMUTES
    // A left fold from any prefix gives the same bits, so timing cannot change the result.
    behind[depth + lane_id()] = value;
    if (prefixes == 0) continue;
    warp_sync();
    // Going through the bits tells the compiler that each of these folds holds something.
    int k = depth + popcount(needed) - 1;
    before = from_bits(to_bits(behind[k]));
    _Pragma("unroll 8") while (--k >= 0) before = combine(before, from_bits(to_bits(behind[k])));
    return before;
#else
    before = combine(before, warp_reduce(needed >> lane_id() & 1 ? value : IDENTITY));
    if (prefixes != 0) return before;
#endif
  }
}

#else

// Tiles go out by ticket, so whoever holds an earlier one has started. The last resets the counter.
ulong claim_tile(global uint* states, ulong tiles, local uint* ticket) {
  if (item_id() == 0) {
    *ticket = atomic_inc(states);
    if (*ticket == tiles - 1) atomic_xchg(states, 0);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  return *ticket;
}

// The tag comes first, then the total, and then the prefix. Only atomics are sure to be seen by
// other work-groups.
global uint* value_of(global uint* state, uint tag) { return state + (1 + tag % 2) * BITS_WORDS; }

void publish(global uint* state, uint tag, ACC_BITS bits) {
  const StateBits all = {bits};
  for (uint k = 0; k < BITS_WORDS; k++) atomic_xchg(value_of(state, tag) + k, all.words[k]);
  mem_fence(CLK_GLOBAL_MEM_FENCE);
  atomic_xchg(state, tag);
}

ACC published(global uint* state, uint tag) {
  mem_fence(CLK_GLOBAL_MEM_FENCE);
  StateBits all;
  for (uint k = 0; k < BITS_WORDS; k++) all.words[k] = atomic_or(value_of(state, tag) + k, 0);
  return from_bits(all.bits);
}

#define looks_back() (item_id() == 0)

ACC fold_earlier_tiles(global uint* states, ulong tile, uint generation, local ACC* behind) {
  ulong earlier = tile - 1;
  for (;;) {
    const uint tag = atomic_or(state_of(states, earlier), 0);
    if (tag == PREFIX_TAG(generation)) break;
    if (tag == TOTAL_TAG(generation)) earlier--;
  }
  ACC before = published(state_of(states, earlier), PREFIX_TAG(generation));
  while (++earlier < tile) {
    before = combine(before, published(state_of(states, earlier), TOTAL_TAG(generation)));
  }
  return before;
}

#endif

// The fold of `start` and every earlier tile's total. The whole group calls this.
//
// A tile that `restarts` ends a segment, and its total is that of what follows its last end. Later
// tiles then look no further back.
INLINE_ON_PTX ACC look_back(global uint* states, ulong tile, uint generation, ACC start, ACC total,
                            bool restarts, local ACC* behind, local ACC* answer) {
  if (looks_back()) {
    global uint* state = state_of(states, tile);
    ACC before = start;
    if (item_id() == 0 && restarts) {
      publish(state, PREFIX_TAG(generation), to_bits(combine(start, total)));
    }
    if (tile > 0) {
      if (item_id() == 0 && !restarts) publish(state, TOTAL_TAG(generation), to_bits(total));
      before = fold_earlier_tiles(states, tile, generation, behind);
    }
    if (item_id() == 0) {
      if (!restarts) publish(state, PREFIX_TAG(generation), to_bits(combine(before, total)));
      *answer = before;
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  return *answer;
}
