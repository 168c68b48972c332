// Adds up a product's parts within its launch, on GPUs where one work-group can see another's
// results.
//
// The groups that make the same results for different parts form a block, and the last of them to
// end adds the parts in a fixed order. `memory` holds a count of ended groups for each block, and
// after the host's MOST_BLOCKS of those, the parts, unless `own_parts` is given for them. With
// `parts_to_add` of 0, a kernel does none of this.

#if PTX

// Makes the kernel's STORE write plain sums into `memory`. A term that is left out must not
// overflow.
#define BEGIN_PARTS                                                                 \
  global REAL* const final_y = y;                                                   \
  const REAL final_alpha = alpha, final_beta = beta;                                \
  if (parts_to_add > 0) {                                                           \
    y = own_parts ? own_parts : (global REAL*)((global uint*)memory + MOST_BLOCKS); \
    alpha = alpha != 0, beta = 0;                                                   \
  }

// This group's block has made `count` results from `first` on, as far as they are below `len`.
#define END_PARTS(block, first, count, len, scratch)                                            \
  local uint is_last;                                                                           \
  if (parts_to_add > 0 &&                                                                       \
      arrives_last((global uint*)memory + (block)*vector_groups + vector_group, parts_to_add,   \
                   &is_last)) {                                                                 \
    for (uint vector = first_vector; vector < end_vector; vector++) {                           \
      add_parts(y, old_y, final_y, parts_to_add, vectors*(len), vector*(len) + (first),         \
                min((ulong)(count), (len) - (first)), final_alpha, final_beta, status, checked, \
                (local REAL*)scratch);                                                          \
    }                                                                                           \
  }

// The parts are the lines of a matrix, which this blends without weights. It is not inlined, so
// that it takes no registers from the kernels' main loops.
__attribute__((noinline)) void add_parts(global const REAL* matrix, global const REAL* old_y,
                                         global REAL* y, ulong outer, ulong inner, ulong first,
                                         uint count, REAL alpha, REAL beta, global uint* status,
                                         uint checked, local REAL* totals) {
  global const REAL* const x = 0;
  const ulong part_len = outer;
  const uint vectors = 1, shift = min(32 - clz(count - 1), 31 - clz((uint)GROUP_SIZE));
  const uint lanes = 1 << shift, lane = item_id() & (lanes - 1), team = item_id() >> shift;
  const uint parts = outer, teams = GROUP_SIZE >> shift;
  for (uint done = 0; done < count; done += lanes) {
    REAL high = 0, low = 0;
    global const REAL* column = matrix + first + min(done + lane, count - 1);
    for (uint part = team; part < parts; part += DEPTH * teams) {
      REAL loaded[DEPTH], sum = 0;
      UNROLL for (uint k = 0; k < DEPTH; k++) loaded[k] =
          column[min(part + k * teams, parts - 1) * inner];
      UNROLL for (uint k = 0; k < DEPTH; k++) sum += part + k * teams < parts ? loaded[k] : 0;
      ACCUMULATE(REAL, high, low, sum);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    totals[item_id()] = TOTAL(high, low);
    for (uint apart = GROUP_SIZE / 2; apart >= lanes; apart /= 2) {
      barrier(CLK_LOCAL_MEM_FENCE);
      if (item_id() < apart) totals[item_id()] += totals[item_id() + apart];
    }
    if (team == 0 && done + lane < count)
      STORE(false, 0, 0, first + done + lane, totals[item_id()]);
  }
}

#else

#define BEGIN_PARTS
#define END_PARTS(block, first, count, len, scratch)

#endif
