// Looks at SAMPLES rows, so that the host can choose the tables. They are the same rows on every
// run.
//
// The report has the complement of the least rank, the greatest rank, the same two for the
// exponents of the values that are finite and not zero, and the number of keys that were seen at
// least once, twice and three times.

#define REPORT_WORDS 7

// NVIDIA's lanes do not come together by themselves after a loop that has atomics.
#if PTX
#define rejoin() warp_sync()
#define in_any_lane(test) (ballot(test) != 0)
#else
#define rejoin()
#define in_any_lane(test) (test)
#endif

// Notes a key among those seen, each of which is 30 bits of a hash and two marks. It gives how
// often the key had been seen, up to 3.
INLINE uint note_sample(local uint* seen, RANK rank) {
  const ulong hash = mixed(rank);
  const uint tag = (uint)(hash >> 32) & ~3u | 4;
  for (uint slot = (uint)hash % (2 * SAMPLES);; slot = (slot + 1) % (2 * SAMPLES)) {
    uint found = peek(local, uint, seen + slot);
    if (found == 0) found = atomic_cmpxchg(seen + slot, 0, tag);
    if (found == 0) return 0;
    if ((found & ~3u) != tag) continue;
    if (found & 2) return 3;
    return !(atomic_or(seen + slot, 1) & 1) ? 1 : !(atomic_or(seen + slot, 2) & 2) ? 2 : 3;
  }
}

GROUP_KERNEL void survey(FEED_PARAMETERS, global void* report) {
  local uint seen[2 * SAMPLES], tallies[3];
  local ulong greatest[4][WARPS];
  OPEN_FEED;
  for (uint k = item_id(); k < 4 * WARPS; k += GROUP_SIZE) greatest[k % 4][k / 4] = 0;
  clear_locally(tallies, 3);
  clear_locally(seen, 2 * SAMPLES);
  ulong own[4] = {0, 0, 0, 0};
  uint repeats[3] = {0, 0, 0};
  for (uint first = 8 * item_id(); first < SAMPLES; first += 8 * GROUP_SIZE) {
    Step steps[8];
    UNROLL_ON_PTX for (uint step = 0; step < 8; step++) {
      feed_one(o, steps + step, drawn_place(first + step, o->len));
    }
    UNROLL_ON_PTX for (uint step = 0, k = 0; step < 8; step++) {
      const Row row = fed_row(0);
      own[0] = max(own[0], ~(ulong)row.rank), own[1] = max(own[1], (ulong)row.rank);
      if (row.pieces[0] | row.pieces[1]) {
        const ulong exponent = exponent_of(bits_with_key_value(row.order));
        own[2] = max(own[2], ~exponent), own[3] = max(own[3], exponent);
      }
      const uint times = note_sample(seen, row.rank);
      rejoin();
      UNROLL for (uint n = 0; n < 3; n++) repeats[n] += times == n;
    }
  }
  UNROLL for (uint n = 0; n < 3; n++) atomic_add(tallies + n, repeats[n]);
  UNROLL for (uint n = 0; n < 4; n++) {
#if PTX
    UNROLL for (uint step = 16; step > 0; step /= 2) {
      own[n] = max(own[n], shuffle_long(own[n], lane_id() ^ step));
    }
    greatest[n][warp_id()] = own[n];
#else
    atom_max(greatest[n] + warp_id(), own[n]);
#endif
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint word = item_id(); word < REPORT_WORDS; word += GROUP_SIZE) {
    ulong found = word < 4 ? 0 : tallies[word - 4];
    for (uint warp = 0; word < 4 && warp < WARPS; warp++) found = max(found, greatest[word][warp]);
    ((global ulong*)report)[word] = found;
  }
}
