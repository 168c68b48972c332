// A sort's pass for GPUs. A group puts its tile in order in local memory, from where each digit's
// keys go out as consecutive elements.
//
// A warp takes a run of the tile, 32 consecutive keys a step. It first counts its digits, which
// tells it where each digit's keys go. Then, step by step, the lanes that hold one digit find each
// other through a word of local memory, and take the next slots in their order. That is stable.
//
// With LOOK_BACK, `counts` holds the digits of each byte over all keys, and a tile learns the rest
// from the tiles before it. Without, it holds where each tile's keys of each digit go.

#define OWN_DIGITS (DIGITS / GROUP_SIZE)
#define KEYS_PER_VECTOR (16 / KEY_BYTES)

// Adds `key` to the tallies of each of its bytes.
void tally_bytes(local uint* tallies, KEY key) {
  UNROLL for (uint byte = 0; byte < KEY_BYTES; byte++) {
    atomic_inc(tallies + byte * DIGITS + digit_of(key, byte));
  }
}

GROUP_KERNEL void count_all_digits(global const void* keys, global uint* counts, uint len) {
  local uint tallies[KEY_BYTES * DIGITS];
  for (uint k = item_id(); k < KEY_BYTES * DIGITS; k += GROUP_SIZE) tallies[k] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  const uint vectors = len / KEYS_PER_VECTOR, own = get_global_id(0), items = get_global_size(0);
  PARTLY_UNROLL_ON_PTX for (uint v = own; v < vectors; v += items) {
    const union {
      uint4 bits;
      KEY keys[KEYS_PER_VECTOR];
    } vector = {((global const uint4*)keys)[v]};
    UNROLL for (uint k = 0; k < KEYS_PER_VECTOR; k++) tally_bytes(tallies, vector.keys[k]);
  }
  for (uint k = vectors * KEYS_PER_VECTOR + own; k < len; k += items) {
    tally_bytes(tallies, ((global const KEY*)keys)[k]);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint k = item_id(); k < KEY_BYTES * DIGITS; k += GROUP_SIZE) {
    if (tallies[k] > 0) atomic_add(counts + k, tallies[k]);
  }
}

// The counts lie digit by digit, so that their scan is where each tile's keys of each digit go.
GROUP_KERNEL void count_digits(global const void* all_keys, global uint* counts, uint len,
                               uint byte) {
  local uint tallies[DIGITS];
  const uint tile = (uint)group_id(), count = len_of_tile(tile, len);
  global const KEY* keys = (global const KEY*)all_keys + tile * TILE_LEN;
  for (uint digit = item_id(); digit < DIGITS; digit += GROUP_SIZE) tallies[digit] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint k = item_id(); k < count; k += GROUP_SIZE)
    atomic_inc(tallies + digit_of(keys[k], byte));
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint digit = item_id(); digit < DIGITS; digit += GROUP_SIZE) {
    counts[digit * tiles_of(len) + tile] = tallies[digit];
  }
}

// Where in its tile this work-item's key of a step lies.
uint own_place(uint step) { return (warp_id() * ROW_LEN + step) * WARP_SIZE + lane_id(); }

// The slot for this lane's key of one step. A tally is the lanes that hold its digit, and its next
// slot.
uint take_slot(local uint2* tally) {
  const uint own = 1u << lane_id();
  atomic_or((local uint*)tally, own);
  warp_sync();
  const uint2 seen = *tally;
  const uint slot = seen.y + popcount(seen.x & (own - 1));
  warp_sync();
  if (seen.x >> lane_id() == 1) *tally = (uint2)(0, slot + 1);
  warp_sync();
  return slot;
}

GROUP_KERNEL void scatter(global const void* all_keys, global const void* payloads,
                          global const uint* counts, global uint* states, global void* all_new_keys,
                          global void* new_payloads, uint len, uint byte) {
  local uint2 tallies[WARPS][DIGITS];
  local union {
    KEY keys[TILE_LEN];
#if PAYLOAD_WORDS
    Payload payloads[TILE_LEN];
#endif
  } staged;
  // For each digit, what turns a slot into a place among all keys.
  local uint offsets[DIGITS];
  local ACC scratch[GROUP_SIZE], warps[WARPS];
  global const KEY* keys = (global const KEY*)all_keys;
  global KEY* new_keys = (global KEY*)all_new_keys;

#if LOOK_BACK
  local uint ticket;
  const uint tile = (uint)claim_tile(states, tiles_of(len), &ticket);
  global uint* own_states = states + (tile + 1) * DIGITS;
  counts += byte * DIGITS;
#else
  const uint tile = (uint)group_id();
#endif
  const uint first = tile * TILE_LEN, count = len_of_tile(tile, len);
#if LOOK_BACK
  // Small numbers agree in their high bytes. Every tile sees that alike, so none waits for another.
  if (counts[digit_of(keys[0], byte)] == len) {
    move_unchanged(keys, payloads, new_keys, new_payloads, first, first, count, byte);
    return;
  }
#endif

  // The last tile is filled up with the last digit, which takes the slots from `count` on.
#define OWN_DIGIT(step) (own_place(step) < count ? digit_of(row[step], byte) : DIGITS - 1)
  KEY row[ROW_LEN];
  global const KEY* own_keys = keys + first + own_place(0);
  UNROLL_ON_PTX for (uint step = 0; step < ROW_LEN; step++) {
    row[step] = own_place(step) < count ? own_keys[step * WARP_SIZE] : 0;
  }
  local uint2* own_tallies = tallies[warp_id()];
  for (uint digit = lane_id(); digit < DIGITS; digit += WARP_SIZE) own_tallies[digit] = 0;
  warp_sync();
  UNROLL_ON_PTX for (uint step = 0; step < ROW_LEN; step++) {
    atomic_inc((local uint*)(own_tallies + OWN_DIGIT(step)) + 1);
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  // One scan serves the tile's digits, in the low word, and those of all keys, in the high one.
  ulong totals[OWN_DIGITS], own = 0;
  UNROLL_ON_PTX for (uint k = 0; k < OWN_DIGITS; k++) {
    const uint digit = item_id() * OWN_DIGITS + k;
    totals[k] = 0;
    UNROLL_ON_PTX for (uint warp = 0; warp < WARPS; warp++) totals[k] += tallies[warp][digit].y;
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
    offsets[digit] =
        (LOOK_BACK ? (uint)(before >> 32) : counts[digit * tiles_of(len) + tile]) - slot;
    UNROLL_ON_PTX for (uint warp = 0; warp < WARPS; warp++) {
      const uint held = tallies[warp][digit].y;
      tallies[warp][digit].y = slot;
      slot += held;
    }
    before += totals[k];
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  uint slots[ROW_LEN];
  UNROLL_ON_PTX for (uint step = 0; step < ROW_LEN; step++) {
    slots[step] = take_slot(own_tallies + OWN_DIGIT(step));
    staged.keys[slots[step]] = row[step];
  }
#if LOOK_BACK
  UNROLL_ON_PTX for (uint k = 0; k < OWN_DIGITS; k++) {
    const uint digit = item_id() * OWN_DIGITS + k;
    offsets[digit] += look_back_count(own_states + digit, tile, DIGITS, (uint)totals[k]);
  }
#endif
  barrier(CLK_LOCAL_MEM_FENCE);

  uint places[ROW_LEN];
  UNROLL_ON_PTX for (uint step = 0; step < ROW_LEN; step++) {
    const uint slot = step * GROUP_SIZE + item_id();
    const KEY key = staged.keys[slot];
    places[step] = offsets[digit_of(key, byte)] + slot;
    if (slot < count) new_keys[places[step]] = key;
  }

#if PAYLOAD_WORDS
  barrier(CLK_LOCAL_MEM_FENCE);
  UNROLL_ON_PTX for (uint step = 0; step < ROW_LEN; step++) {
    if (own_place(step) < count) {
      staged.payloads[slots[step]] = payload_at(payloads, first + own_place(step), byte);
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  UNROLL_ON_PTX for (uint step = 0; step < ROW_LEN; step++) {
    const uint slot = step * GROUP_SIZE + item_id();
    if (slot < count) ((global Payload*)new_payloads)[places[step]] = staged.payloads[slot];
  }
#endif
}
