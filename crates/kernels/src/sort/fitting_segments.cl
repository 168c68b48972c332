// Sorts that take one launch and go straight from the offsets, for segments of at most `most` keys.
// One that is too long may set `misfit`, and the host then sorts all the usual way.
//
// The host defines TINY_LEN and NETWORK_LEN, each of which is 0 if the shape lacks that sort.

#define FITTING_PARAMETERS                                                         \
  ARRAY(input), ARRAY(all_offsets), SORT_RESULTS, global void *misfit, ulong most, \
      global uint *status

#define OPEN_FITTING                                                                 \
  global const ulong* offsets = start_of(ulong, all_offsets);                        \
  const Ends ends = {start_of(KEY, input), 0, all_new_keys, all_new_payloads, true}; \
  const ulong count = len_of(ulong, all_offsets), len = len_of(KEY, input);          \
  if (get_global_id(0) == 0) check_ends(offsets, count, len, status)

// Whether a segment lies among the keys and has at most so many.
INLINE bool fits(global const ulong* offsets, ulong segment, ulong len, uint most,
                 global uint* status) {
  check_segment(offsets, segment, status);
  return max(offsets[segment], offsets[segment + 1]) <= len &&
         offsets[segment + 1] - offsets[segment] <= most;
}

// Once a segment has not fitted, all further work is in vain. Where all are sure to fit, `misfit`
// is null.
INLINE bool has_misfit(global uint* misfit) {
  return misfit && (PTX ? *(volatile global uint*)misfit : atomic_or(misfit, 0));
}

#define STAGED_LEN (GROUP_SIZE * 8)

// Each key finds its segment, and counts the keys that go before it. A group has a warp's worth of
// them, and each of its warps counts a share of the others. That takes time in the square of a
// segment's length, but it fills a GPU with few keys.
GROUP_KERNEL void sort_few_keys(FITTING_PARAMETERS) {
  local KEY staged[STAGED_LEN];
  local uint shares[WARPS][WARP_SIZE], reach[2];
  OPEN_FITTING;
  if (get_global_id(0) + 1 < count) check_segment(offsets, get_global_id(0), status);
  // Those beyond the keys work on the last.
  const ulong own = group_id() * WARP_SIZE + lane_id();
  const uint place = min(own, len - 1);
  const bool has_keys = own - lane_id() < len && count > 1;
  uint start = 0, stop = 0, to = 0;
  KEY rank = 0;
  if (has_keys) {
    rank = rank_of(ends.keys[place]);
    ulong segment = 0;
    for (ulong left = count - 1; left > 1; left -= left / 2) {
      if (offsets[segment + left / 2] <= place) segment += left / 2;
    }
    start = min(offsets[segment], (ulong)place);
    stop = clamp(offsets[segment + 1], (ulong)place + 1, len);
  }
  if (item_id() == 0) reach[0] = start;
  if (item_id() == WARP_SIZE - 1) reach[1] = stop;
  barrier(CLK_LOCAL_MEM_FENCE);
  const bool is_misfit = sub_sat(reach[1], reach[0]) > 2 * most + WARP_SIZE;
  if (is_misfit && misfit && item_id() == 0) atomic_or(misfit, 1);
  const uint end = is_misfit ? 0 : reach[1];
  for (uint first = reach[0]; first < end; first += STAGED_LEN) {
    KEY loaded[8];
    UNROLL_ON_PTX for (uint k = 0; k < 8; k++) {
      loaded[k] = ends.keys[min(first + k * GROUP_SIZE + item_id(), end - 1)];
    }
    UNROLL_ON_PTX for (uint k = 0; k < 8; k++) staged[k * GROUP_SIZE + item_id()] =
        rank_of(loaded[k]);
    barrier(CLK_LOCAL_MEM_FENCE);
    const uint last = min(sub_sat(stop, first), (uint)STAGED_LEN),
               earlier = min(sub_sat(place, first), last);
    uint k = sub_sat(start, first) + warp_id();
    _Pragma("unroll 8") for (; k < earlier; k += WARPS) to += staged[k] <= rank;
    _Pragma("unroll 8") for (; k < last; k += WARPS) to += staged[k] < rank;
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  shares[warp_id()][lane_id()] = to;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (!has_keys || own >= len || warp_id() > 0) return;
  for (uint warp = 1; warp < WARPS; warp++) to += shares[warp][lane_id()];
  move_key(from_key(ends, start), place - start, min(to, stop - start - 1));
}

#if TINY_LEN

// Finds the place of each of up to `most` keys, by counting those that go before it. A move has
// the key's old and new place in its segment.
INLINE void count_moves(global const KEY* keys, uint len, uint most, local uchar2* moves,
                        uint first) {
  HELD ranks[TINY_LEN];
  uint places[TINY_LEN];
  UNROLL_ON_PTX for (uint k = 0; k < most; k++) {
    ranks[k] = k < len ? rank_of(keys[k]) : KEY_MAX, places[k] = k;
  }
  UNROLL_ON_PTX for (uint k = 1; k < most; k++) {
    UNROLL_ON_PTX for (uint earlier = 0; earlier < k; earlier++) {
      if (ranks[k] < ranks[earlier]) places[k]--, places[earlier]++;
    }
  }
  UNROLL_ON_PTX for (uint k = 0; k < most; k++) {
    if (k < len) moves[first + places[k]] = (uchar2)(k, places[k]);
  }
}

// A work-item for each segment. The group then moves the keys, so that its stores are consecutive.
GROUP_KERNEL void sort_tiny_segments(FITTING_PARAMETERS) {
  local uchar2 moves[GROUP_SIZE * TINY_LEN];
  local uint is_in_vain, has_failed;
  OPEN_FITTING;
  const ulong first = group_id() * GROUP_SIZE, segment = first + item_id();
  const ulong from = offsets[min(first, count - 1)],
              to = offsets[min(first + GROUP_SIZE, count - 1)];
  const ulong start = offsets[min(segment, count - 1)];
  const uint own_len = offsets[min(segment + 1, count - 1)] - start;
  if (item_id() == 0) is_in_vain = has_misfit(misfit), has_failed = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (segment + 1 < count && !is_in_vain) {
    if (!fits(offsets, segment, len, most, status) || start - from > item_id() * TINY_LEN) {
      atomic_or(&has_failed, 1);
    } else if (own_len <= TINY_LEN / 2) {
      count_moves(ends.keys + start, own_len, TINY_LEN / 2, moves, start - from);
    } else {
      count_moves(ends.keys + start, own_len, TINY_LEN, moves, start - from);
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  const Ends own = from_key(ends, from);
  if (has_failed && misfit && item_id() == 0) atomic_or(misfit, 1);
  const uint moved = has_failed || is_in_vain ? 0 : to - from;
  for (uint at = item_id(); at < moved; at += HANDFUL * GROUP_SIZE) {
    Handful handful;
    UNROLL_ON_PTX for (uint k = 0; k < HANDFUL; k++) {
      const uint place = min(at + k * GROUP_SIZE, moved - 1);
      const uchar2 move = moves[place];
      handful.keys[k] = own.keys[place - move.y + move.x];
      if (PAYLOAD_WORDS) handful.payloads[k] = payload_at(own, move.x);
    }
    UNROLL_ON_PTX for (uint k = 0; k < HANDFUL; k++) {
      if (at + k * GROUP_SIZE < moved) store_one(&handful, k, own, at + k * GROUP_SIZE);
    }
  }
}

#endif

#if NETWORK_LEN

// A warp sorts a segment's ranks with a bitonic network, in its registers. That is not stable, so
// it is only for keys without a payload.

#define MOST_OWN (NETWORK_LEN / 32)

// Half of the lanes at a time pass their ranks through local memory, with a gap after every 32.
#define PASSED (16 * MOST_OWN + MOST_OWN / 2)

#if KEY_BYTES == 8
#define shuffle_held shuffle_long
#else
#define shuffle_held shuffle_word
#endif

// Puts each of a lane's ranks in order with the one whose number differs in these bits.
INLINE void order_within_lane(HELD* own, uint each, uint bits) {
  UNROLL for (uint k = 0; k < each; k++) {
    const HELD a = own[k], b = own[k ^ bits];
    if (k < (k ^ bits)) own[k] = min(a, b), own[k ^ bits] = max(a, b);
  }
}

// Each lane ends with 2^levels places in a row.
INLINE void run_network(HELD* own, uint levels) {
  const uint each = 1u << levels;
  UNROLL for (uint level = 0; level < levels; level++) {
    order_within_lane(own, each, (2u << level) - 1);
    UNROLL for (uint step = 1; step < levels; step++) {
      if (step <= level) order_within_lane(own, each, 1u << (level - step));
    }
  }
  ROLLED_ON_PTX for (uint lanes = 1; lanes < 32; lanes *= 2) {
    const uint mirror = lane_id() ^ (2 * lanes - 1);
    UNROLL for (uint k = 0; k < each / 2; k++) {
      const HELD near = own[k], far = own[each - 1 - k];
      const HELD a = shuffle_held(far, mirror), b = shuffle_held(near, mirror);
      own[k] = lane_id() & lanes ? max(near, a) : min(near, a);
      own[each - 1 - k] = lane_id() & lanes ? max(far, b) : min(far, b);
    }
    ROLLED_ON_PTX for (uint step = lanes / 2; step > 0; step /= 2) {
      UNROLL for (uint k = 0; k < each; k++) {
        const HELD other = shuffle_held(own[k], lane_id() ^ step);
        own[k] = lane_id() & step ? max(own[k], other) : min(own[k], other);
      }
    }
    UNROLL for (uint step = 1; step <= levels; step++) order_within_lane(own, each, each >> step);
  }
}

// The inverse of rank_of, for all keys but those whose rank others share: -0, NaNs, and true.
KEY bits_with_rank(KEY rank) { return bits_with_key(DESCENDING ? (KEY)~rank : rank); }

// Writes the keys that have the rank of these `bits` again, as they were and in their order.
INLINE void restore_keys(Ends ends, uint len, KEY bits) {
  const KEY rank = rank_of(bits);
  uint next = 0;
  for (uint at = lane_id(); at - lane_id() < len; at += 32) {
    next += popcount(ballot(at < len && rank_of(ends.keys[at]) < rank));
  }
  for (uint at = lane_id(); at - lane_id() < len; at += 32) {
    const bool has_rank = at < len && rank_of(ends.keys[at]) == rank;
    const uint lanes = ballot(has_rank);
    if (has_rank) ends.new_keys[next + popcount(lanes & ((1u << lane_id()) - 1))] = ends.keys[at];
    next += popcount(lanes);
  }
}

// It tells whether this lane had a key that its rank does not tell.
INLINE bool sort_in_warp(Ends ends, uint len, uint levels, local HELD* passed) {
  const uint each = 1u << levels;
  HELD own[MOST_OWN];
  bool is_lost = false;
  UNROLL for (uint k = 0; k < each; k++) own[k] = ends.keys[min(k * 32 + lane_id(), len - 1)];
  UNROLL for (uint k = 0; k < each; k++) {
    const KEY rank = rank_of(own[k]);
    is_lost |= bits_with_rank(rank) != own[k];
    own[k] = k * 32 + lane_id() < len ? rank : KEY_MAX;
  }
  run_network(own, levels);
  ROLLED_ON_PTX for (uint side = 0; side < 2; side++) {
    const uint row = lane_id() % 16 * each, first = side * 16 * each;
    if (lane_id() / 16 == side) {
      UNROLL for (uint k = 0; k < each; k++) passed[row + row / 32 + k] = own[k];
    }
    warp_sync();
    UNROLL for (uint k = 0; k < each / 2; k++) {
      const uint at = k * 32 + lane_id();
      if (first + at < len) ends.new_keys[first + at] = bits_with_rank(passed[at + k]);
    }
    warp_sync();
  }
  return is_lost;
}

// A warp for each segment.
GROUP_KERNEL void sort_middling_segments(FITTING_PARAMETERS) {
  local HELD passed[WARPS][PASSED];
  OPEN_FITTING;
  const ulong segment = group_id() * WARPS + warp_id();
  if (segment + 1 >= count) return;
  const bool is_in_vain = has_misfit(misfit);
  const Ends own = from_key(ends, offsets[segment]);
  const uint own_len = offsets[segment + 1] - offsets[segment];
  const bool is_misfit = !fits(offsets, segment, len, most, status);
  if (is_misfit && misfit && !is_in_vain && lane_id() == 0) atomic_or(misfit, 1);
  if (ballot(is_in_vain) || is_misfit || own_len == 0) return;
  local HELD* room = passed[warp_id()];
  const bool is_lost = own_len <= 64    ? sort_in_warp(own, own_len, 1, room)
                       : own_len <= 128 ? sort_in_warp(own, own_len, 2, room)
                       : own_len <= 256 ? sort_in_warp(own, own_len, 3, room)
                       : own_len <= 512 ? sort_in_warp(own, own_len, 4, room)
                                        : sort_in_warp(own, own_len, 5, room);
  if (!ballot(is_lost)) return;
  restore_keys(own, own_len, KEY_MAX);
  if (FLOAT_KEYS) restore_keys(own, own_len, 0);
}

#endif
