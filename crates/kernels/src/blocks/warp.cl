// What the work-items of a warp do together.
//
// The host defines GROUP_SIZE, and PTX: NVIDIA's compute capability as 10 * major + minor, or 0
// for portable OpenCL C 1.2. There a warp is only a run of work-items and warp_sync() is a barrier,
// so the whole group must reach it.

#define WARP_SIZE (GROUP_SIZE < 32 ? GROUP_SIZE : 32)
#define WARPS (GROUP_SIZE / WARP_SIZE)
#define GROUP_KERNEL kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))

uint item_id(void) { return (uint)get_local_id(0); }
uint lane_id(void) { return item_id() % WARP_SIZE; }
uint warp_id(void) { return item_id() / WARP_SIZE; }

// Unlike get_group_id, this counts on through the slices of a long launch.
ulong group_id(void) { return get_global_offset(0) / GROUP_SIZE + get_group_id(0); }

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
ACC from_lane(ACC x, uint lane) {
#if ACC_BYTES == 8
  const uint2 words = as_uint2(x);
  return AS(ACC, (uint2)(shuffle_word(words.x, lane), shuffle_word(words.y, lane)));
#else
  return AS(ACC, shuffle_word(as_uint(x), lane));
#endif
}

// The fold of all lanes' x, in a fixed order that is not theirs.
ACC warp_reduce(ACC x) {
#if PTX >= 80 && OP_SUM && !FLOATING && ACC_BYTES == 4
  asm volatile("redux.sync.add.u32 %0, %0, 0xffffffff;" : "+r"(x));
#else
  UNROLL for (uint step = 16; step > 0; step /= 2) x = combine(x, from_lane(x, lane_id() ^ step));
#endif
  return x;
}

#else

#define warp_sync() barrier(CLK_LOCAL_MEM_FENCE)

#endif

// Other compilers choose for themselves: forced unrolling multiplies their build times.
#if PTX
#define UNROLL_ON_PTX UNROLL
#else
#define UNROLL_ON_PTX
#endif
