// A faster way for a window with a few segments of middling length: a warp sorts each with a
// bitonic network, in its registers. That is not stable, so it is only for keys whose ranks tell
// all their bits.

#define HAS_NETWORK (PTX && KEY_BYTES == 4 && !PAYLOAD_WORDS)

#define NETWORK_LEN 1024

// The inverse of rank_of, for all but -0 and most NaNs.
KEY bits_with_rank(KEY rank) { return bits_with_key(DESCENDING ? (KEY)~rank : rank); }

#if HAS_NETWORK

// Puts each of a lane's keys in order with the one whose number differs in these bits.
INLINE void order_within_lane(uint* own, uint bits) {
  UNROLL for (uint k = 0; k < 32; k++) {
    const uint a = own[k], b = own[k ^ bits];
    if (k < (k ^ bits)) own[k] = min(a, b), own[k ^ bits] = max(a, b);
  }
}

// Sorts up to NETWORK_LEN ranks, and writes their keys. Each lane holds 32 places in a row.
INLINE void sort_in_warp(local uint* ranks, uint len, global uint* sorted) {
  uint own[32];
  UNROLL for (uint k = 0; k < 32; k++) own[k] =
      k * 32 + lane_id() < len ? ranks[k * 32 + lane_id()] : UINT_MAX;
  UNROLL for (uint level = 0; level < 5; level++) {
    order_within_lane(own, (2u << level) - 1);
    UNROLL for (uint step = 1; step <= 4; step++) {
      if (step <= level) order_within_lane(own, 1u << (level - step));
    }
  }
  ROLLED_ON_PTX for (uint lanes = 1; lanes < 32; lanes *= 2) {
    const uint mirror = lane_id() ^ (2 * lanes - 1);
    UNROLL for (uint k = 0; k < 16; k++) {
      const uint a = shuffle_word(own[31 - k], mirror), b = shuffle_word(own[k], mirror);
      own[k] = lane_id() & lanes ? max(own[k], a) : min(own[k], a);
      own[31 - k] = lane_id() & lanes ? max(own[31 - k], b) : min(own[31 - k], b);
    }
    ROLLED_ON_PTX for (uint step = lanes / 2; step > 0; step /= 2) {
      UNROLL for (uint k = 0; k < 32; k++) {
        const uint other = shuffle_word(own[k], lane_id() ^ step);
        own[k] = lane_id() & step ? max(own[k], other) : min(own[k], other);
      }
    }
    UNROLL for (uint step = 0; step < 5; step++) order_within_lane(own, 16u >> step);
  }
  // The places of each whole row are shuffled, which puts the lanes' stores in different banks.
  const uint shuffle = lane_id() < len / 32 ? lane_id() : 0;
  warp_sync();
  UNROLL for (uint k = 0; k < 32; k++) {
    if (lane_id() * 32 + k < len) ranks[lane_id() * 32 + (k ^ shuffle)] = own[k];
  }
  warp_sync();
  PARTLY_UNROLL_ON_PTX for (uint place = lane_id(); place < len; place += 32) {
    sorted[place] = bits_with_rank(ranks[place ^ (place / 32 < len / 32 ? place / 32 : 0)]);
  }
}

#endif
