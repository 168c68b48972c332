// A whole sort in one launch, with look-back in each pass (Adinets and Merrill, 2022).
//
// The work is a sequence of phases: the counts of all digits, and then the steps that steps.cl
// chooses. Work-groups take tickets, each for one tile of one phase, and wait until the phases
// before have ended. Whoever holds an earlier ticket is running, so no group waits for one that has
// not started.

// What the groups count in. A launch uses one of two, and clears the other for the next launch.
typedef struct {
  uint tickets, unused[31];
  // The tickets whose work is done and published. A group reports its own when it leaves a phase.
  uint done, has_long_run, also_unused[30];
  uint counts[KEY_BYTES * DIGITS];
} Progress;

// A phase uses the states that the phase before it has cleared. With one byte there is only one
// pass.
#define STATE_SETS (KEY_BYTES > 1 ? 2 : 1)

INLINE_ON_PTX void clear_states(global uint* states, uint tile) {
  for (uint digit = item_id(); digit < DIGITS; digit += GROUP_SIZE)
    states[tile * DIGITS + digit] = 0;
}

#define NO_TICKET UINT_MAX

// The group's next ticket, unless the first work-item has `taken` one already. The barriers also
// keep one tile's use of local memory from the next one's.
INLINE_ON_PTX uint take_ticket(global Progress* progress, uint taken, local uint* ticket) {
  if (item_id() == 0 && taken == NO_TICKET) taken = atomic_inc(&progress->tickets);
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  if (item_id() == 0) *ticket = taken;
  barrier(CLK_LOCAL_MEM_FENCE);
  return *ticket;
}

// Reports so many tickets as done, and waits until all before `first_ticket` are.
INLINE_ON_PTX void enter_phase(global Progress* progress, uint unreported, uint first_ticket) {
  if (item_id() == 0) {
    if (unreported > 0) publish_writes(), atomic_add(&progress->done, unreported);
    while (load_state(&progress->done) < first_ticket) {
    }
    observe_writes();
  }
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
}

// `spare` holds the states, and at the two offsets room for the keys and their payloads.
GROUP_KERNEL void sort_at_once(SORT_INPUTS, SORT_RESULTS, global void* spare, ulong2 offsets,
                               uint shares, global void* memory, uint generation) {
  OPEN_SORT(true);
  local union {
    PassStorage pass;
    uint tallies[TALLY_WORDS];
    KEY window[WINDOW_LEN];
    float statistics[KEY_BYTES * 33];
  } storage;
  local ACC scratch[GROUP_SIZE], warps[WARPS];
  local Steps steps;
  local uint next_ticket;
  global Progress* progress = (global Progress*)memory + generation % 2;
  global uint* states = spare;
  const uint tiles = (len + TILE_LEN - 1) / TILE_LEN;

  uint ticket = take_ticket(progress, NO_TICKET, &next_ticket), unreported = 0;
  if (ticket == 0) {
    global uint* next = (global uint*)((global Progress*)memory + (generation + 1) % 2);
    for (uint k = item_id(); k < sizeof(Progress) / 4; k += GROUP_SIZE) next[k] = 0;
  }
  for (; ticket < shares; ticket = take_ticket(progress, NO_TICKET, &next_ticket), unreported++) {
    for (uint tile = ticket; tile < tiles; tile += shares) clear_states(states, tile);
    count_share(start_of(KEY, input), len, ticket, shares, progress->counts, storage.tallies);
  }
  enter_phase(progress, unreported, shares);
  measure_bytes(progress->counts, len, storage.statistics + KEY_BYTES, storage.statistics);
  const bool is_in_place = input_buffer == all_new_keys || old_payloads_buffer == all_new_payloads;
  if (item_id() == 0) choose_steps(storage.statistics, len, is_in_place, &steps);
  barrier(CLK_LOCAL_MEM_FENCE);

  const uint planned = tiles > 0 ? steps.planned_count : 0;
  uint count = tiles > 0 ? planned + steps.fallback_count : 0;
  unreported = 0;
  for (uint step = 0; step < count; step++) {
    const uint first_ticket = shares + step * tiles;
    // A group that has no ticket for this step goes past it, but must learn whether there is a
    // fallback.
    const bool is_needed = ticket < first_ticket + tiles || step == planned;
    if (step > 0 && (is_needed || unreported > 0)) {
      enter_phase(progress, unreported, is_needed ? first_ticket : 0);
    }
    if (step == planned && load_state(&progress->has_long_run) == 0) break;

    const uint action =
        (step < planned ? steps.planned >> 4 * step : steps.fallback >> 4 * (step - planned)) % 16;
    global KEY* spare_keys = (global KEY*)((global uchar*)spare + offsets.x);
    global Payload* spare_payloads = (global Payload*)((global uchar*)spare + offsets.y);
    Ends own = {spare_keys, spare_payloads, ends.new_keys, ends.new_payloads, step == 0};
    if ((planned + step) % 2 == 0) {
      own.keys = ends.new_keys, own.payloads = ends.new_payloads;
      own.new_keys = spare_keys, own.new_payloads = spare_payloads;
    }
    if (step == 0) own.keys = ends.keys, own.payloads = ends.payloads;

    for (unreported = 0; ticket < first_ticket + tiles; unreported++) {
      uint taken = NO_TICKET;
      const uint tile = ticket - first_ticket, first = tile * TILE_LEN,
                 held = len_of_tile(tile, len);
      if (STATE_SETS > 1) clear_states(states + (step + 1) % 2 * tiles * DIGITS, tile);
      if (action == COPY) {
        move_unchanged(own, first, first, held);
      } else if (KEY_BYTES > 2 && action == FINISH_RUNS) {
        finish_runs(own, len, first, held, steps.shift, &progress->has_long_run, storage.window);
      } else {
        scatter_tile(own, tile, tiles, held, action, progress->counts + action * DIGITS,
                     states + step % STATE_SETS * tiles * DIGITS, &progress->tickets, &taken,
                     &storage.pass, scratch, warps);
      }
      ticket = take_ticket(progress, taken, &next_ticket);
    }
  }
}
