// How work-groups hand results to each other within one launch. Like look-back, this is only for
// devices on which it is known to work.
//
// A group writes, passes a barrier, and has one work-item call publish_writes() before that raises
// a counter. Another group has one work-item see the counter and call observe_writes(), and passes
// a barrier before it reads, through a HANDED_OVER pointer.

#if PTX

// The fence also drops what the nearest cache holds, so plain loads see the new values.
#define HANDED_OVER
void publish_writes(void) { asm volatile("fence.acq_rel.gpu;" ::: "memory"); }
#define observe_writes() publish_writes()

#else

#if LOOK_BACK
#define HANDED_OVER volatile
#else
#define HANDED_OVER
#endif
#define publish_writes() mem_fence(CLK_GLOBAL_MEM_FENCE)
#define observe_writes() mem_fence(CLK_GLOBAL_MEM_FENCE)

#endif

// Whether this is the last of so many `groups` to get here, and so sees what all have written. The
// whole group calls this. `arrivals` is 0 before the launch, and again after it.
bool arrives_last(global uint* arrivals, uint groups, local uint* is_last) {
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  if (item_id() == 0) {
    publish_writes();
    *is_last = atomic_inc(arrivals) == groups - 1;
    if (*is_last) atomic_xchg(arrivals, 0), observe_writes();
  }
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  return *is_last;
}
