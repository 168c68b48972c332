// Spares long input all passes but one. A sample gives two values between which a quantile all but
// surely lies, and each share keeps its values between those. The passes of select.cl then count
// only what was kept. They read a share again if it had no room, and all shares if the sample has
// misled.

#define SAMPLES 4096
// Three and a half standard deviations of a quantile's place in the sample, at the least.
#define SAMPLE_MARGIN 112

// A work-group for each quantile.
GROUP_KERNEL void bracket_quantiles(FEED_PARAMETERS, global void* sieves, ulong8 lowers) {
  STORAGE;
  OPEN_FEED;
  const uint place = word_of(lowers, group_id()) * SAMPLES / o->len;
  Wanted wanted = {{0, 0},
                   {sub_sat(place, (uint)SAMPLE_MARGIN), min(place + SAMPLE_MARGIN, SAMPLES - 1u)}};
  uint ties = 0;
  ROLLED_ON_PTX for (uint pass = 0; pass < PASSES; pass++) {
    clear_locally(counts, 2 * DIGITS);
    for (uint first = 16 * item_id(); first < SAMPLES; first += 16 * GROUP_SIZE) {
      Step steps[16];
      UNROLL_ON_PTX for (uint step = 0; step < 16; step++) {
        feed_one(o, steps + step, drawn_place(first + step, o->len));
      }
      UNROLL_ON_PTX for (uint step = 0, k = 0; step < 16; step++) {
        count_key(key_of(FED(0)), pass, wanted, counts);
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    const uint apart = wanted.prefixes[0] == wanted.prefixes[1] ? 0 : DIGITS;
    wanted = with_next_digits(wanted, counts, scratch, warps, &found);
    ties = counts[wanted.prefixes[0] % DIGITS] + counts[apart + wanted.prefixes[1] % DIGITS];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (item_id() > 0) return;
  ((global Sieve*)sieves)[group_id()] =
      (Sieve){place < SAMPLE_MARGIN ? 0 : wanted.prefixes[0],
              place + SAMPLE_MARGIN >= SAMPLES ? KEY_MAX : wanted.prefixes[1],
              0,
              0,
              0,
              ties > 2 * SAMPLE_MARGIN};
}

// The groups are those of a pass. A share with a NaN keeps nothing, so that the passes see that.
GROUP_KERNEL void sieve_for_quantiles(FEED_PARAMETERS, global void* sieves, global void* all_kept,
                                      ulong quantiles, ulong share_len) {
  local uint tallies[3];
  local uint *inside = tallies, *below = tallies + 1, *has_nan = tallies + 2;
  OPEN_FEED;
  global Sieve* sieve = (global Sieve*)sieves + group_id() % quantiles;
  global uint* kept_len = kept_by_group(all_kept, share_len);
  global KEY* kept = (global KEY*)(kept_len + 2);
  const ulong first = group_id() / quantiles * share_len;
  const ulong end = sieve->is_useless ? first : end_of_share(o, first, share_len);
  const KEY low = sieve->low, span = sieve->high - low;
  const uint room = share_len / KEPT_PART;
  clear_locally(tallies, 3);
  uint own_below = 0;
  KEY greatest = 0;
  for (ulong at = first; at < end; at += BATCH_LEN) {
    Step steps[LOADS];
    KEY keys[LOADS * WIDTH];
    prefetch_batch(o, at + BATCH_LEN, end);
    const uint count = feed_batch(o, steps, at, end);
    uint own = 0;
    EACH_OWN_PLACE {
      const KEY key = keys[step * WIDTH + k] = key_of(FED(0));
      if (OWN_PLACE >= count) continue;
      greatest = max(greatest, key), own_below += key < low, own += (KEY)(key - low) <= span;
    }
    uint next = own > 0 ? add_locally(inside, own) : room;
    if (next + own > room || own == 0) continue;
    EACH_OWN_PLACE {
      const KEY key = keys[step * WIDTH + k];
      if (OWN_PLACE < count && (KEY)(key - low) <= span) kept[next++] = key;
    }
  }
  report_faults(o);
  add_locally(below, own_below);
  if (is_nan_key(greatest)) atomic_or(has_nan, 1);
  barrier(CLK_LOCAL_MEM_FENCE);
  if (item_id() > 0) return;
  const bool has_kept = *inside <= room && !*has_nan;
  *kept_len = has_kept ? *inside : NOTHING_KEPT;
  atomic_add(&sieve->below, *below), atomic_add(&sieve->inside, *inside);
  if (has_kept) atomic_add(&sieve->dropped, *below);
}
