// The sort of at most SHORT_LEN keys on a CPU: one work-item makes all passes in its own memory.

#define SHORT_STORAGE

void sort_share(Ends ends, uint len, uint share, uint shares) {
  if (share > 0) return;
  KEY ranks[SHORT_LEN], differing = 0;
  ushort orders[2][SHORT_LEN], *order = orders[0], *next = orders[1];
  for (uint k = 0; k < len; k++) {
    ranks[k] = rank_of(ends.keys[k]), order[k] = k;
    differing |= ranks[k] ^ ranks[0];
  }
  for (uint shift = 0; shift < 8 * KEY_BYTES; shift += 8) {
    if ((uchar)(differing >> shift) == 0) continue;
    ushort slots[DIGITS] = {0};
    for (uint k = 0; k < len; k++) slots[(uchar)(ranks[k] >> shift)]++;
    for (uint digit = 0, before = 0; digit < DIGITS; digit++) {
      const uint count = slots[digit];
      slots[digit] = before, before += count;
    }
    for (uint k = 0; k < len; k++) next[slots[(uchar)(ranks[order[k]] >> shift)]++] = order[k];
    ushort* const used = order;
    order = next, next = used;
  }
  for (uint k = 0; k < len; k++) move_key(ends, order[k], k);
}
