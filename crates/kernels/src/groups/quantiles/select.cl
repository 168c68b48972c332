// Finds the two values around each of a few quantiles by radix selection. Each pass counts the next
// digit of the values that agree with the wanted ones so far, and so learns one more digit of
// those.
//
// A launch takes up to 8 quantiles: the lower value's place in the order, and the bits of the
// weight.

#define DIGIT_BITS 11
#define DIGITS (1 << DIGIT_BITS)
#define PASSES ((8 * KEY_BYTES + DIGIT_BITS - 1) / DIGIT_BITS)
#define OWN_DIGITS (DIGITS / GROUP_SIZE)

// The bits below the digit of a pass. The first digit is the short one.
#define shift_of(pass) ((PASSES - 1 - (pass)) * DIGIT_BITS)

// For the lower and the upper value: its digits so far, and its place among the values that have
// those.
typedef struct {
  ulong prefixes[2];
  uint places[2];
} Wanted;

// The memory of a quantile for a pass, which starts as zeros.
typedef struct {
  uint counts[2 * DIGITS];
  Wanted wanted;
  uint has_nan, unused;
} Record;

// What sieve.cl has found for a quantile: the keys between which it has kept values; how many
// values lie below and between those; and how many of the former are in shares that have kept
// theirs. It is useless if too many values equal those keys.
typedef struct {
  ulong low, high;
  uint below, inside, dropped, is_useless;
} Sieve;

// A group's memory has the number of its kept keys, a spare word, and room for a part of its share.
#define kept_by_group(all, share_len)    \
  ((global uint*)((global uchar*)(all) + \
                  group_id() * ((share_len) / KEPT_PART * KEY_BYTES / 8 + 2) * 8))
#define NOTHING_KEPT UINT_MAX

#define STORAGE                                \
  local uint counts[2 * DIGITS];               \
  local ACC scratch[GROUP_SIZE], warps[WARPS]; \
  local Wanted found

INLINE ulong word_of(ulong8 words, uint k) {
  const ulong4 four = k & 4 ? words.hi : words.lo;
  const ulong2 two = k & 2 ? four.hi : four.lo;
  return k & 1 ? two.y : two.x;
}

INLINE Wanted first_wanted(ulong place, ulong weight) {
  return (Wanted){{0, 0}, {place, place + (weight != 0)}};
}

// While both values have the same prefix, they share the first counts.
INLINE void count_key(KEY key, uint pass, Wanted wanted, local uint* counts) {
  const KEY of_lower = (key >> shift_of(pass)) ^ (KEY)(wanted.prefixes[0] << DIGIT_BITS);
  const KEY of_upper = (key >> shift_of(pass)) ^ (KEY)(wanted.prefixes[1] << DIGIT_BITS);
  if (min(of_lower, of_upper) < DIGITS) {
    count_locally(counts + (of_lower < DIGITS ? (uint)of_lower : DIGITS + (uint)of_upper));
  }
}

// Counts the digits of some places, and tells whether this work-item saw a NaN.
INLINE bool count_digits(Operands* o, ulong first, ulong end, uint pass, Wanted wanted,
                         local uint* counts) {
  KEY greatest = 0;
  for (ulong at = first; at < end; at += BATCH_LEN) {
    Step steps[LOADS];
    prefetch_batch(o, at + BATCH_LEN, end);
    const uint count = feed_batch(o, steps, at, end);
    EACH_OWN_PLACE {
      const KEY key = key_of(FED(0));
      if (OWN_PLACE < count) greatest = max(greatest, key), count_key(key, pass, wanted, counts);
    }
  }
  return is_nan_key(greatest);
}

// Learns the next digit of both values from a pass's counts. The whole group calls this.
INLINE Wanted with_next_digits(Wanted wanted, local const uint* counts, local ACC* scratch,
                               local ACC* warps, local Wanted* found) {
  const uint first = item_id() * OWN_DIGITS,
             apart = wanted.prefixes[0] == wanted.prefixes[1] ? 0 : DIGITS;
  ulong own = 0;
  for (uint k = first; k < first + OWN_DIGITS; k++) own += upsample(counts[apart + k], counts[k]);
  const GroupScan scan = group_scan(own, scratch, warps);
  UNROLL for (uint side = 0; side < 2; side++) {
    uint place = wanted.places[side] - (uint)((scan.warps + scan.lanes) >> 32 * side);
    if (place >= (uint)(own >> 32 * side)) continue;
    uint digit = first;
    while (place >= counts[side * apart + digit]) place -= counts[side * apart + digit++];
    found->prefixes[side] = wanted.prefixes[side] << DIGIT_BITS | digit,
    found->places[side] = place;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  return *found;
}

// The same from a record.
INLINE Wanted after_record(global const Record* record, local uint* counts, local ACC* scratch,
                           local ACC* warps, local Wanted* found) {
  for (uint k = item_id(); k < 2 * DIGITS; k += GROUP_SIZE) counts[k] = record->counts[k];
  barrier(CLK_LOCAL_MEM_FENCE);
  return with_next_digits(record->wanted, counts, scratch, warps, found);
}

// One pass. Neighbouring groups take the same share for different quantiles, and so share its
// loads.
GROUP_KERNEL void count_for_quantiles(FEED_PARAMETERS, global void* records, ARRAY(sieves),
                                      ARRAY(all_kept), ulong8 lowers, ulong8 weights,
                                      ulong quantiles, ulong pass, ulong share_len,
                                      ulong is_sieved) {
  STORAGE;
  OPEN_FEED;
  const uint quantile = group_id() % quantiles;
  const ulong first = group_id() / quantiles * share_len;
  global Record* record = (global Record*)records + quantile * PASSES + pass;
  Wanted wanted = first_wanted(word_of(lowers, quantile), word_of(weights, quantile));
  uint kept_len = NOTHING_KEPT;
  global const uint* kept = kept_by_group(start_of(uchar, all_kept), share_len);
  if (is_sieved) {
    const Sieve sieve = start_of(Sieve, sieves)[quantile];
    if (wanted.places[0] >= sieve.below && wanted.places[1] - sieve.below < sieve.inside) {
      kept_len = *kept, wanted.places[0] -= sieve.dropped, wanted.places[1] -= sieve.dropped;
    }
  }
  if (pass > 0) wanted = after_record(record - 1, counts, scratch, warps, &found);
  if (first == 0 && item_id() == 0) record->wanted = wanted;
  clear_locally(counts, 2 * DIGITS);
  if (kept_len != NOTHING_KEPT) {
    for (uint at = item_id(); at < kept_len; at += 8 * GROUP_SIZE) {
      KEY keys[8];
      UNROLL_ON_PTX for (uint k = 0; k < 8; k++) {
        keys[k] = ((global const KEY*)(kept + 2))[min(at + k * GROUP_SIZE, kept_len - 1)];
      }
      UNROLL_ON_PTX for (uint k = 0; k < 8; k++) {
        if (at + k * GROUP_SIZE < kept_len) count_key(keys[k], pass, wanted, counts);
      }
    }
  } else if (count_digits(o, first, end_of_share(o, first, share_len), pass, wanted, counts)) {
    if (!peek(global, uint, &record->has_nan)) atomic_or(&record->has_nan, 1);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint k = item_id(); k < 2 * DIGITS; k += GROUP_SIZE) {
    if (counts[k] > 0) atomic_add(record->counts + k, counts[k]);
  }
  report_faults(o);
}

// A work-group for each quantile.
GROUP_KERNEL void finish_quantiles(ARRAY(records), ulong8 weights, global void* results) {
  STORAGE;
  global const Record* record = start_of(Record, records) + group_id() * PASSES + PASSES - 1;
  const Wanted wanted = after_record(record, counts, scratch, warps, &found);
  if (item_id() > 0) return;
  ((global OUTPUT*)results)[group_id()] =
      between(wanted.prefixes[0], wanted.prefixes[1], as_real(word_of(weights, group_id())),
              record->has_nan);
}

// All passes over short input, with a work-group for each quantile.
GROUP_KERNEL void select_quantiles(FEED_PARAMETERS, global void* results, ulong8 lowers,
                                   ulong8 weights) {
  STORAGE;
  local uint has_nan;
  OPEN_FEED;
  const ulong weight = word_of(weights, group_id());
  Wanted wanted = first_wanted(word_of(lowers, group_id()), weight);
  if (item_id() == 0) has_nan = 0;
  ROLLED_ON_PTX for (uint pass = 0; pass < PASSES; pass++) {
    clear_locally(counts, 2 * DIGITS);
    if (count_digits(o, 0, o->len, pass, wanted, counts)) atomic_or(&has_nan, 1);
    barrier(CLK_LOCAL_MEM_FENCE);
    wanted = with_next_digits(wanted, counts, scratch, warps, &found);
  }
  report_faults(o);
  if (item_id() > 0) return;
  ((global OUTPUT*)results)[group_id()] =
      between(wanted.prefixes[0], wanted.prefixes[1], as_real(weight), has_nan);
}
