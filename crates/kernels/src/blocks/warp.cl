// What the work-items of a warp do together. The host defines ACC, which they exchange, and
// ACC_BYTES if that is a number. Without PTX these functions hold barriers, so the whole group must
// reach them.

#if PTX

void warp_sync(void) { asm volatile("bar.warp.sync 0xffffffff;" ::: "memory"); }

uint ballot(bool vote) {
  uint votes;
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.ballot.b32 %0, p, 0xffffffff; }"
               : "=r"(votes)
               : "r"((uint)vote));
  return votes;
}

uint shuffle_word(uint word, uint lane) {
  asm volatile("shfl.sync.idx.b32 %0, %0, %1, 31, 0xffffffff;" : "+r"(word) : "r"(lane));
  return word;
}

// The x of another lane, counted modulo 32.
INLINE_ON_PTX ACC from_lane(ACC x, uint lane) {
  union {
    ACC whole;
    uint words[sizeof(ACC) / 4];
  } both = {x};
  UNROLL for (uint k = 0; k < sizeof(ACC) / 4; k++) both.words[k] =
      shuffle_word(both.words[k], lane);
  return both.whole;
}

#ifdef ACC_BYTES

// The sum of x over a run of `lanes` work-items, a power of two, in a fixed order and for all of
// them. The whole group calls this.
ACC sum_lanes(ACC x, uint lanes, local ACC* scratch) {
  for (uint step = min(lanes, 32u) / 2; step > 0; step /= 2) x += from_lane(x, lane_id() ^ step);
  if (lanes <= 32) return x;
  scratch[item_id()] = x;
  barrier(CLK_LOCAL_MEM_FENCE);
  x = 0;
  for (uint lane = 0; lane < lanes; lane += 32) x += scratch[(item_id() & -lanes) + lane];
  barrier(CLK_LOCAL_MEM_FENCE);
  return x;
}

#endif

#else

#define warp_sync() barrier(CLK_LOCAL_MEM_FENCE)

#ifdef ACC_BYTES

ACC sum_lanes(ACC x, uint lanes, local ACC* scratch) {
  scratch[item_id()] = x;
  warp_sync();
  ACC sum = 0;
  for (uint lane = 0; lane < lanes; lane++) sum += scratch[(item_id() & -lanes) + lane];
  warp_sync();
  return sum;
}

#endif

#endif
