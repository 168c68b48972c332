// How a job takes its values from the hooks of a pass, whose outputs stay in registers.
//
// A group takes a batch of places at a time, of which each work-item has LOADS steps. A kernel
// begins with FEED_PARAMETERS and OPEN_FEED, and the one that takes every place ends in
// report_faults(o).

#define BATCH_LEN (LOADS * STEP_LEN)

// NVIDIA's compiler heeds a limit on registers only in a kernel with no required size, and its
// driver gives such a kernel groups of up to 256.
#if PTX && GROUP_SIZE <= 256
#define LEAN_KERNEL kernel
#else
#define LEAN_KERNEL GROUP_KERNEL
#endif

#define FEED_PARAMETERS OPERAND_PARAMETERS ulong places STATUS_PARAMETER

#define OPEN_FEED                                                                     \
  Operands operands, *o = &operands;                                                  \
  o->len = places, o->origin = o->first = 0, o->status = STATUS, o->fault = NO_FAULT; \
  OPEN_OPERANDS

// Runs a statement for each of a work-item's places in a batch. In it, FED(n) is output n, and
// OWN_PLACE is the place in the batch.
#define EACH_OWN_PLACE                                    \
  UNROLL_ON_PTX for (uint step = 0; step < LOADS; step++) \
      UNROLL_ON_PTX for (uint k = 0; k < WIDTH; k++)
#define OWN_PLACE (step * STEP_LEN + item_id() * WIDTH + k)
#define FED(n) steps[step].output##n.lane[k]

// Works out the batch that begins at `first`, a multiple of WIDTH. It gives the number of the
// batch's places that lie before `end`.
INLINE uint feed_batch(Operands* o, Step* steps, ulong first, ulong end) {
  const uint count = (uint)min(sub_sat(end, first), (ulong)BATCH_LEN);
  const ulong own = first + item_id() * WIDTH;
  Loaded loaded[LOADS];
  if (count == BATCH_LEN && (CPU || is_aligned(o))) {
    UNROLL_ON_PTX for (uint step = 0; step < LOADS; step++) {
#if CPU
      load_loose_step(o, own + step * STEP_LEN, loaded + step);
#else
      load_aligned_step(o, own + step * STEP_LEN, loaded + step);
#endif
    }
    UNROLL_ON_PTX for (uint step = 0; step < LOADS; step++) {
      last_hook(o, loaded + step, steps + step, own + step * STEP_LEN, WIDTH);
    }
    return count;
  }
  UNROLL_ON_PTX for (uint step = 0; step < LOADS; step++) {
    const uint left = min(sub_sat(count, step * STEP_LEN + item_id() * WIDTH), (uint)WIDTH);
    load_short_step(o, own + step * STEP_LEN, left, loaded + step);
    last_hook(o, loaded + step, steps + step, own + step * STEP_LEN, left);
  }
  return count;
}

// Works out one place, as the step's first.
INLINE void feed_one(Operands* o, Step* step, ulong place) {
  Loaded loaded;
  load_short_step(o, place, 1, &loaded);
  last_hook(o, &loaded, step, place, 1);
}

// Asks the L2 cache for a batch that will be loaded soon. A pass that GATHERS needs the cache for
// that.
INLINE void prefetch_batch(const Operands* o, ulong first, ulong end) {
#define PREFETCH_BATCH(name, type, bits, start, load, is_shifted) \
  prefetch_bytes(start + first, BATCH_LEN * sizeof(type));
  if (PTX >= 90 && !GATHERS && item_id() == 0 && first + BATCH_LEN <= end) {
    EACH_STREAM(PREFETCH_BATCH)
  }
}

// The end of this group's share, of `share_len` places from `first` on.
#define end_of_share(o, first, share_len) min((o)->len, (first) + (share_len))
