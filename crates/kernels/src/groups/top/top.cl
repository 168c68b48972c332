// Narrows a top k down. The values are cut into chunks, and the top k lie in the k chunks with the
// best values, where an earlier chunk wins a tie. Only those chunks need to be sorted.
//
// The host defines LARGEST. A chunk's length is a power of two, from WIDTH to TILE_LEN.

#define STEPS_OF_A_TILE (TILE_LEN / WIDTH)

// The greater wins. This is its own inverse.
#define merit_of(key) ((KEY)(LARGEST ? (key) : ~(key)))

// The bits of a value that beats none.
#if FLOAT_KEYS && LARGEST
#define WORST (KEY_SIGN | KEY_INFINITY)
#else
#define WORST bits_with_key(merit_of((KEY)0))
#endif

// The best value of each chunk, with a work-group for each tile.
GROUP_KERNEL void best_of_chunks(FEED_PARAMETERS, global void* bests, ulong chunk_bits) {
  local KEY merits[STEPS_OF_A_TILE];
  OPEN_FEED;
  const ulong first = group_id() * TILE_LEN;
  for (uint at = 0; at < TILE_LEN; at += BATCH_LEN) {
    Step steps[LOADS];
    const uint count = feed_batch(o, steps, first + at, o->len);
    UNROLL_ON_PTX for (uint step = 0; step < LOADS; step++) {
      KEY best = 0;
      UNROLL for (uint k = 0; k < WIDTH; k++) {
        if (OWN_PLACE < count) best = max(best, merit_of(key_of(FED(0))));
      }
      merits[at / WIDTH + step * GROUP_SIZE + item_id()] = best;
    }
  }
  report_faults(o);
  // Each round leaves the best of up to eight entries in the first of them.
  const uint step_bits = chunk_bits - popcount(WIDTH - 1u);
  for (uint bits = step_bits; bits > 0; bits = sub_sat(bits, 3u)) {
    barrier(CLK_LOCAL_MEM_FENCE);
    const uint left_bits = sub_sat(bits, 3u), left = 1u << left_bits;
    for (uint k = item_id(); k < STEPS_OF_A_TILE >> step_bits << left_bits; k += GROUP_SIZE) {
      local KEY* own = merits + (k >> left_bits << step_bits) + (k & (left - 1));
      KEY best = *own;
      UNROLL for (uint other = 1; other < 8; other++) best =
          max(best, own[other * left & ((1u << bits) - 1)]);
      *own = best;
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  const uint chunks = (len_of_tile(group_id(), o->len) + (1u << chunk_bits) - 1) >> chunk_bits;
  for (uint chunk = item_id(); chunk < chunks; chunk += GROUP_SIZE) {
    ((global KEY*)bests)[(first >> chunk_bits) + chunk] =
        bits_with_key(merit_of(merits[chunk << step_bits]));
  }
}

#define EACH_OF_TILE(count)                                                                  \
  for (ulong k = group_id() * COPIED + item_id(); k < min(count, (group_id() + 1) * COPIED); \
       k += GROUP_SIZE)

// The place of a candidate, where `chunks` has the chosen ones in ascending order.
INLINE ulong place_of_candidate(global const uint* chunks, ulong candidate, uint chunk_bits) {
  return (ulong)chunks[candidate >> chunk_bits] << chunk_bits |
         (candidate & ((1u << chunk_bits) - 1));
}

// The values of the chosen chunks. The array's last chunk is filled up with values that beat none.
GROUP_KERNEL void copy_chunks(FEED_PARAMETERS, ARRAY(chunks), global void* candidates,
                              ulong chunk_bits) {
  OPEN_FEED;
  EACH_OF_TILE(len_of(uint, chunks) << chunk_bits) {
    const ulong place = place_of_candidate(start_of(uint, chunks), k, chunk_bits);
    Step step;
    feed_one(o, &step, min(place, o->len - 1));
    ((global KEY*)candidates)[k] = place < o->len ? AS(KEY, step.output0.lane[0]) : WORST;
  }
}

// The first `count` of the sorted candidates, and their places. Without chunks, all values were
// candidates.
GROUP_KERNEL void take_first(ARRAY(sorted), ARRAY(order), ARRAY(chunks), global void* values,
                             global void* places, ulong count, ulong chunk_bits) {
  EACH_OF_TILE(count) {
    const uint candidate = start_of(uint, order)[k];
    ((global KEY*)values)[k] = start_of(KEY, sorted)[k];
    ((global ulong*)places)[k] =
        chunk_bits ? place_of_candidate(start_of(uint, chunks), candidate, chunk_bits) : candidate;
  }
}
