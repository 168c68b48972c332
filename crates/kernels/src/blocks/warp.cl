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

ulong shuffle_long(ulong bits, uint lane) {
  return upsample(shuffle_word(bits >> 32, lane), shuffle_word((uint)bits, lane));
}

ulong2 shuffle_pair(ulong2 bits, uint lane) {
  return (ulong2)(shuffle_long(bits.x, lane), shuffle_long(bits.y, lane));
}

// The x of another lane, counted modulo 32. A union of parts of several widths would be simpler,
// but NVIDIA's compiler keeps one in memory.
#if ACC_BYTES == 4
#define from_lane(x, lane) AS(ACC, shuffle_word(as_uint(x), lane))
#elif ACC_BYTES == 8
#define from_lane(x, lane) AS(ACC, shuffle_long(as_ulong(x), lane))
#elif !defined(PARTIAL_BYTES)
#define from_lane(x, lane) shuffle_pair(x, lane)
#elif !LOOSE_ELEMENTS
INLINE_ON_PTX ACC from_lane(ACC x, uint lane) {
#if VALUE_BYTES == 16
  ACC other = from_bits(shuffle_pair(to_bits(x), lane));
#else
  ACC other = from_bits(shuffle_long(to_bits(x), lane));
#endif
  other.exists = shuffle_word(x.exists, lane);
  return other;
}
#endif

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
