// Where a work-item stands in its group.
//
// The host defines GROUP_SIZE, and PTX: NVIDIA's compute capability as 10 * major + minor, or 0
// for portable OpenCL C 1.2, where a warp is only a run of work-items.

#define WARP_SIZE (GROUP_SIZE < 32 ? GROUP_SIZE : 32)
#define WARPS (GROUP_SIZE / WARP_SIZE)
#define GROUP_KERNEL kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))

// PoCL takes a branch that directly follows a barrier to go the same way for all work-items. This
// keeps the two apart.
#if defined(POCL_DEVICE_ADDRESS_BITS) && GROUP_SIZE > 1
#define barrier(flags)    \
  do {                    \
    barrier(flags);       \
    __asm__ volatile(""); \
  } while (0)
#elif defined(POCL_DEVICE_ADDRESS_BITS)
// A group of one needs no barrier, and with one PoCL 7 can run a part of the kernel twice.
#define barrier(flags) ((void)0)
#endif

uint item_id(void) { return (uint)get_local_id(0); }
uint lane_id(void) { return item_id() % WARP_SIZE; }
uint warp_id(void) { return item_id() / WARP_SIZE; }

// Unlike get_group_id, this counts on through the slices of a long launch.
ulong group_id(void) { return get_global_offset(0) / GROUP_SIZE + get_group_id(0); }

// Other compilers choose for themselves: forced unrolling multiplies their build times.
#if PTX
#define UNROLL_ON_PTX UNROLL
#define PARTLY_UNROLL_ON_PTX _Pragma("unroll 4")
#define ROLLED_ON_PTX _Pragma("unroll 1")
#define INLINE_ON_PTX INLINE
#else
#define UNROLL_ON_PTX
#define PARTLY_UNROLL_ON_PTX
#define ROLLED_ON_PTX
#define INLINE_ON_PTX
#endif

// Loads what the kernel reads only once and never writes, without a place in the nearest cache.
INLINE_ON_PTX uint4 load_once(global const uint4* from) {
#if PTX >= 80
  uint x, y, z, w;
  asm("ld.global.nc.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
      : "=r"(x), "=r"(y), "=r"(z), "=r"(w)
      : "l"(from));
  return (uint4)(x, y, z, w);
#else
  return *from;
#endif
}

// Asks the L2 cache for memory that will be loaded soon.
INLINE_ON_PTX void prefetch_bytes(global const void* from, uint bytes) {
#if PTX >= 90
  const ulong start = (ulong)from, skipped = -start % 16;
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(start + skipped),
               "r"((uint)(bytes - skipped) / 16 * 16));
#endif
}

#if PTX >= 80
// The lesser or the greater, in one instruction. A NaN wins, and -0 is below +0.
INLINE float limit_of_floats(bool is_least, float a, float b) {
  float limit;
  if (is_least) {
    asm("min.NaN.f32 %0, %1, %2;" : "=f"(limit) : "f"(a), "f"(b));
  } else {
    asm("max.NaN.f32 %0, %1, %2;" : "=f"(limit) : "f"(a), "f"(b));
  }
  return limit;
}
#endif
