// How a pass tells what failed. A fault is a term's number above 1 more than its place, so the
// least fault is that of the earliest term at its first place. Each work-item keeps its least.
//
// The status holds the complement of the least of all. That takes a 64-bit atomic, so the first
// word has it too, with a place that has only SHORT_PLACE_BITS.

#define NO_FAULT ULONG_MAX
#define NO_PLACE (-1L)
#define PLACE_BITS 52
#define SHORT_PLACE_BITS 20

#ifdef cl_khr_int64_extended_atomics
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
#endif

#define PLACE_MASK ((1ul << PLACE_BITS) - 1)

INLINE ulong fault_at(uint term, long place) {
  return (ulong)term << PLACE_BITS | (((ulong)place + 1) & PLACE_MASK);
}

#if SIMD == 1

INLINE void note_fault(ulong* least, bool fails, uint term, long place) {
  if (fails) *least = min(*least, fault_at(term, place));
}

#else

ulong least_fault(MASK fails, uint term, SIMD_OF(long) places) {
  const LANES_OF(int) lanes = {fails};
  const LANES_OF(long) place = {places};
  ulong least = NO_FAULT;
  for (uint lane = 0; lane < SIMD; lane++) {
    if (lanes.lane[lane]) least = min(least, fault_at(term, place.lane[lane]));
  }
  return least;
}

INLINE void note_fault(ulong* least, MASK fails, uint term, SIMD_OF(long) places) {
  if (ANY(fails)) *least = min(*least, least_fault(fails, term, places));
}

#endif

void report_fault(global uint* status, ulong fault) {
  if (fault == NO_FAULT) return;
  const uint place = (uint)min(fault & PLACE_MASK, (1ul << SHORT_PLACE_BITS) - 1);
  atomic_max(status, ~((uint)(fault >> PLACE_BITS) << SHORT_PLACE_BITS | place));
#ifdef cl_khr_int64_extended_atomics
  atom_max((global ulong*)status + 1, ~fault);
#endif
}
