// Counts the digits of every byte of the keys in one read.
//
// Neighbouring work-items count in copies of their own, which keeps them out of each other's banks.
// A word holds the tallies of two bytes. The host defines COPIES, and makes enough shares that no
// tally wraps.

#define KEYS_PER_VECTOR (16 / KEY_BYTES)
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

// Adds one of so many `shares` of the keys to `counts`.
INLINE_ON_PTX void count_share(global const KEY* keys, uint len, uint share, uint shares,
                               global uint* counts, local uint* tallies) {
  for (uint k = item_id(); k < TALLY_WORDS; k += GROUP_SIZE) tallies[k] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  // A view may not begin where a vector does.
  const uint vectors = (size_t)keys % 16 == 0 ? len / KEYS_PER_VECTOR : 0;
  const uint own = share * GROUP_SIZE + item_id(), items = shares * GROUP_SIZE;
  uint v = own;
  for (; v + 3 * items < vectors; v += 4 * items) {
    uint4 loaded[4];
    UNROLL for (uint k = 0; k < 4; k++) loaded[k] = ((global const uint4*)keys)[v + k * items];
    UNROLL_ON_PTX for (uint k = 0; k < 4; k++) tally_vector(tallies, loaded[k]);
  }
  for (; v < vectors; v += items) tally_vector(tallies, ((global const uint4*)keys)[v]);
  for (uint k = vectors * KEYS_PER_VECTOR + own; k < len; k += items) tally_bytes(tallies, keys[k]);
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
