// A sort's pass for GPUs. A group puts its tile in order in local memory, from where each digit's
// keys go out as consecutive elements.
//
// A warp takes a run of the tile, 32 consecutive keys a step. It first counts its digits, which
// tells it where each digit's keys go. Then, step by step, the lanes that hold one digit take its
// next slots in their order. That is stable.
//
// With LOOK_BACK, `counts` holds the digits of this byte over all keys, and a tile learns the rest
// from the `states` of the tiles before it. Without, it holds where each tile's keys of each digit
// go.

#define OWN_DIGITS (DIGITS / GROUP_SIZE)

// Where in its tile this work-item's key of a step lies.
INLINE_ON_PTX uint own_place(uint step) {
  return (warp_id() * ROW_LEN + step) * WARP_SIZE + lane_id();
}

// The bits of a key whose digit in `byte` comes last.
KEY with_last_digit(uint byte) {
  if (!DESCENDING) return SIGNED_KEYS ? KEY_MAX / 2 : KEY_MAX;
  if (byte < KEY_BYTES - 1) return 0;
#if FLOAT_KEYS
  return KEY_SIGN | KEY_INFINITY;
#else
  return SIGNED_KEYS ? KEY_SIGN : 0;
#endif
}

typedef struct {
  Tally tallies[WARPS][DIGITS];
  union {
    KEY keys[TILE_LEN];
#if PAYLOAD_WORDS
    Payload payloads[TILE_LEN];
#endif
  } staged;
  // For each digit, what turns a slot into a place among all keys.
  uint offsets[DIGITS];
} PassStorage;

INLINE_ON_PTX void scatter_tile(Ends ends, uint tile, uint tiles, uint count, uint byte,
                                global const HANDED_OVER uint* counts, global uint* states,
                                global uint* tickets, uint* next_ticket, local PassStorage* storage,
                                local ACC* scratch, local ACC* warps) {
  const uint first = tile * TILE_LEN;
  global uint* own_states = states + tile * DIGITS;
  local Tally(*tallies)[DIGITS] = storage->tallies;
  local uint* offsets = storage->offsets;

  KEY row[ROW_LEN];
  PARTS(digits, 8);
  global const HANDED_OVER KEY* own_keys = ends.keys + first + own_place(0);
  if (count == TILE_LEN) {
    UNROLL_ON_PTX for (uint step = 0; step < ROW_LEN; step++) row[step] =
        own_keys[step * WARP_SIZE];
  } else {
    // The last tile is filled up with the last digit, which takes the slots from `count` on.
    UNROLL_ON_PTX for (uint step = 0; step < ROW_LEN; step++) {
      const uint place = own_place(step);
      row[step] = select(with_last_digit(byte), ends.keys[first + min(place, count - 1)],
                         (KEY)(place < count));
    }
  }
  local Tally* own_tallies = tallies[warp_id()];
  UNROLL_ON_PTX for (uint k = 0; k < DIGITS; k += WARP_SIZE) own_tallies[k + lane_id()] =
      (Tally){0};
  warp_sync();
  UNROLL_ON_PTX for (uint step = 0; step < ROW_LEN; step++) {
    const uint digit = digit_of(row[step], byte);
    atomic_inc(&own_tallies[digit].next);
    append_part(digits, step, 8, digit);
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  // One scan serves the tile's digits, in the low word, and those of all keys, in the high one.
  ulong totals[OWN_DIGITS], own = 0;
  UNROLL_ON_PTX for (uint k = 0; k < OWN_DIGITS; k++) {
    const uint digit = item_id() * OWN_DIGITS + k;
    totals[k] = 0;
    UNROLL_ON_PTX for (uint warp = 0; warp < WARPS; warp++) totals[k] += tallies[warp][digit].next;
#if LOOK_BACK
    publish_count(own_states + digit, (uint)totals[k]);
    totals[k] += (ulong)counts[digit] << 32;
#endif
    own += totals[k];
  }
  const GroupScan scan = group_scan(own, scratch, warps);
  ulong before = scan.warps + scan.lanes;
  UNROLL_ON_PTX for (uint k = 0; k < OWN_DIGITS; k++) {
    const uint digit = item_id() * OWN_DIGITS + k;
    uint slot = (uint)before;
    offsets[digit] = (LOOK_BACK ? (uint)(before >> 32) : counts[digit * tiles + tile]) - slot;
    UNROLL_ON_PTX for (uint warp = 0; warp < WARPS; warp++) {
      const uint held = tallies[warp][digit].next;
      tallies[warp][digit].next = slot;
      slot += held;
    }
    before += totals[k];
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  PARTS(slots, 16);
  UNROLL_ON_PTX for (uint step = 0; step < ROW_LEN; step++) {
    const uint slot = take_slot(own_tallies, part_of(digits, step, 8));
    storage->staged.keys[slot] = row[step];
    append_part(slots, step, 16, slot);
  }
#if LOOK_BACK
  UNROLL_ON_PTX for (uint k = 0; k < OWN_DIGITS; k++) {
    const uint digit = item_id() * OWN_DIGITS + k;
    offsets[digit] += look_back_count(own_states + digit, tile, DIGITS, (uint)totals[k]);
  }
  // If the group takes tickets, its next one arrives while this tile is stored.
  if (tickets && item_id() == 0) *next_ticket = atomic_inc(tickets);
#endif
  barrier(CLK_LOCAL_MEM_FENCE);

  UNROLL_ON_PTX for (uint step = 0; step < ROW_LEN; step++) {
    const uint slot = step * GROUP_SIZE + item_id();
    const KEY key = storage->staged.keys[slot];
    const uint digit = digit_of(key, byte), place = offsets[digit] + slot;
    if (slot < count) ends.new_keys[place] = key;
    append_part(digits, step, 8, digit);
  }

#if PAYLOAD_WORDS
  Payload own_payloads[ROW_LEN];
  if (NUMBERED && ends.is_first || count < TILE_LEN) {
    UNROLL_ON_PTX for (uint step = 0; step < ROW_LEN; step++) {
      own_payloads[step] = payload_at(ends, first + min(own_place(step), count - 1));
    }
  } else {
    global const HANDED_OVER Payload* from = ends.payloads + first + own_place(0);
    UNROLL_ON_PTX for (uint step = 0; step < ROW_LEN; step++) own_payloads[step] =
        from[step * WARP_SIZE];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  UNROLL_ON_PTX for (uint step = 0; step < ROW_LEN; step++) {
    storage->staged.payloads[part_of(slots, step, 16)] = own_payloads[step];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  UNROLL_ON_PTX for (uint step = 0; step < ROW_LEN; step++) {
    const uint slot = step * GROUP_SIZE + item_id();
    const uint place = offsets[part_of(digits, step, 8)] + slot;
    if (slot < count) ends.new_payloads[place] = storage->staged.payloads[slot];
  }
#endif
}
