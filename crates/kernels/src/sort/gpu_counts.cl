// Counts of digits for GPUs, which tell the passes of gpu.cl where the keys go.

#if LOOK_BACK

#define KEYS_PER_VECTOR (16 / KEY_BYTES)

// Neighbouring work-items count in copies of their own, which keeps them out of each other's banks.
// A word holds the tallies of two bytes, and the host launches enough groups that none wraps.
#define COPIES (KEY_BYTES == 8 ? 8 : 16)
#define TALLY_WORDS ((KEY_BYTES + 1) / 2 * DIGITS * COPIES)

local uint* copies_of(local uint* tallies, uint byte, uint digit) {
  return tallies + (byte / 2 * DIGITS + digit) * COPIES;
}

// Adds `key` to the tallies of each of its bytes.
INLINE_ON_PTX void tally_bytes(local uint* tallies, KEY key) {
  UNROLL for (uint byte = 0; byte < KEY_BYTES; byte++) {
    atomic_add(copies_of(tallies, byte, digit_of(key, byte)) + item_id() % COPIES,
               1u << byte % 2 * 16);
  }
}

INLINE_ON_PTX void tally_vector(local uint* tallies, uint4 bits) {
  const union {
    uint4 bits;
    KEY keys[KEYS_PER_VECTOR];
  } vector = {bits};
  UNROLL for (uint k = 0; k < KEYS_PER_VECTOR; k++) tally_bytes(tallies, vector.keys[k]);
}

GROUP_KERNEL void count_all_digits(ARRAY(input), global void* all_counts) {
  OPEN_KEYS(input);
  global uint* counts = all_counts;
  local uint tallies[TALLY_WORDS];
  for (uint k = item_id(); k < TALLY_WORDS; k += GROUP_SIZE) tallies[k] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  // A view may not begin where a vector does.
  const uint vectors = (size_t)all_keys % 16 == 0 ? len / KEYS_PER_VECTOR : 0;
  const uint own = get_global_id(0), items = get_global_size(0);
  uint v = own;
  for (; v + 3 * items < vectors; v += 4 * items) {
    uint4 loaded[4];
    UNROLL for (uint k = 0; k < 4; k++) loaded[k] =
        load_once((global const uint4*)all_keys + v + k * items);
    UNROLL_ON_PTX for (uint k = 0; k < 4; k++) tally_vector(tallies, loaded[k]);
  }
  for (; v < vectors; v += items) tally_vector(tallies, ((global const uint4*)all_keys)[v]);
  for (uint k = vectors * KEYS_PER_VECTOR + own; k < len; k += items) {
    tally_bytes(tallies, all_keys[k]);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint k = item_id(); k < KEY_BYTES * DIGITS; k += GROUP_SIZE) {
    local uint* copies = copies_of(tallies, k / DIGITS, k % DIGITS);
    uint sum = 0;
    for (uint copy = 0; copy < COPIES; copy++) {
      sum += (ushort)(copies[(copy + k * COPIES / 32) % COPIES] >> k / DIGITS % 2 * 16);
    }
    if (sum > 0) atomic_add(counts + k, sum);
  }
}

#else

// The counts lie digit by digit, so that their scan is where each tile's keys of each digit go.
GROUP_KERNEL void count_digits(ARRAY(input), global void* all_counts, uint byte) {
  OPEN_KEYS(input);
  global uint* counts = all_counts;
  local uint tallies[DIGITS];
  const uint tile = (uint)group_id(), count = len_of_tile(tile, len);
  global const KEY* keys = all_keys + tile * TILE_LEN;
  for (uint digit = item_id(); digit < DIGITS; digit += GROUP_SIZE) tallies[digit] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint k = item_id(); k < count; k += GROUP_SIZE)
    atomic_inc(tallies + digit_of(keys[k], byte));
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint digit = item_id(); digit < DIGITS; digit += GROUP_SIZE) {
    counts[digit * tiles + tile] = tallies[digit];
  }
}

#endif
