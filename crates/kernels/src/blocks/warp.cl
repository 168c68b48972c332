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

#ifdef ACC_BYTES

// The x of another lane, counted modulo 32.
ACC from_lane(ACC x, uint lane) {
#if ACC_BYTES == 8
  const uint2 words = as_uint2(x);
  return AS(ACC, (uint2)(shuffle_word(words.x, lane), shuffle_word(words.y, lane)));
#else
  return AS(ACC, shuffle_word(as_uint(x), lane));
#endif
}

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
