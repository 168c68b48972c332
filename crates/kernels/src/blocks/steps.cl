// Walks through a tile that needs no local memory. In each step a work-item takes WIDTH consecutive
// places, and the group takes STEP_LEN.
//
// What is loaded, and what becomes of it, are hooks. `at` is the first of a step's places in the
// tile.
//   Walk, Loaded                            a work-item's state, and a step's values from memory
//   load_step(walk, at, loaded)             for arrays that start on a vector
//   take_step(walk, loaded, at, step)
//   take_loose_step(walk, at, step)         both of those, for arrays that start anywhere
//   take_last_step(walk, at, step, count)   the same for the last `count` places of the tile
//
// The host defines LOADS: how many steps' loads a work-item has under way at once.

INLINE_ON_PTX void walk_tile(Walk* walk, uint count, bool is_aligned) {
  const uint own = item_id() * WIDTH, steps = count / STEP_LEN;
  const uint aligned_steps = is_aligned ? steps : 0;
  uint step = 0;
#if PTX && LOADS > 1
  for (; step + LOADS <= aligned_steps; step += LOADS) {
    Loaded loaded[LOADS];
    const ulong at = own + step * STEP_LEN;
    UNROLL for (uint k = 0; k < LOADS; k++) load_step(walk, at + k * STEP_LEN, loaded + k);
    UNROLL for (uint k = 0; k < LOADS; k++)
        take_step(walk, loaded + k, at + k * STEP_LEN, step + k);
  }
#endif
#if LOADS >= 8
  PARTLY_UNROLL_ON_PTX
#else
  ROLLED_ON_PTX
#endif
  for (; step < aligned_steps; step++) {
    const ulong at = own + step * STEP_LEN;
    Loaded loaded;
    load_step(walk, at, &loaded);
    take_step(walk, &loaded, at, step);
  }
#if LOADS < 8
  ROLLED_ON_PTX
#endif
  for (; step < steps; step++) take_loose_step(walk, own + step * STEP_LEN, step);
  const uint last = own + steps * STEP_LEN;
  if (last < count) take_last_step(walk, last, steps, min(count - last, (uint)WIDTH));
}
