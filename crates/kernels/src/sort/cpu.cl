// The hooks of phases.cl for CPUs: a work-item a tile.
//
// Writing to 256 places at once would read each cache line before it is replaced, and evict lines
// that are half written. So keys gather in a line for each digit, which goes out whole.

#define LINE_LEN 16

#define COUNT_STORAGE
#define MOVE_STORAGE

void count_tile(global const KEY* keys, uint count, uint byte, global uint* counts, uint tiles) {
  // Several tallies, so that a run of one digit does not wait for itself.
  uint tallies[4][DIGITS] = {{0}};
  size_t place = 0;
  for (; place + 4 <= count; place += 4) {
    UNROLL for (uint k = 0; k < 4; k++) tallies[k][digit_of(keys[place + k], byte)]++;
  }
  for (; place < count; place++) tallies[0][digit_of(keys[place], byte)]++;
  for (uint digit = 0; digit < DIGITS; digit++) {
    counts[digit * tiles] =
        tallies[0][digit] + tallies[1][digit] + tallies[2][digit] + tallies[3][digit];
  }
}

// A store that does not first read the memory it replaces. Both ends are aligned to 16 bytes.
void stream(global void* to, const void* from, uint bytes) {
  UNROLL for (uint k = 0; k < bytes / 16; k++) {
#ifdef __clang__
    __builtin_nontemporal_store(((const uint4*)from)[k], (global uint4*)to + k);
#else
    ((global uint4*)to)[k] = ((const uint4*)from)[k];
#endif
  }
}

typedef struct {
  KEY keys[LINE_LEN];
#if PAYLOAD_WORDS
  Payload payloads[LINE_LEN];
#endif
} __attribute__((aligned(16))) Line;

// Writes the places from `first` up to `end`, which lie in one line.
void write_part(const Line* line, global KEY* keys, global void* payloads, uint first, uint end) {
  for (uint place = first; place < end; place++) {
    keys[place] = line->keys[place % LINE_LEN];
#if PAYLOAD_WORDS
    ((global Payload*)payloads)[place] = line->payloads[place % LINE_LEN];
#endif
  }
}

void move_tile(Ends ends, uint tile, uint tiles, uint count, uint byte, global const uint* counts,
               uint end) {
  global const KEY* keys = ends.keys;
  global KEY* new_keys = ends.new_keys;
  global void* new_payloads = ends.new_payloads;
  const uint first = tile * TILE_LEN, share = digit_of(keys[first], byte) * tiles + tile;
  if ((share + 1 < DIGITS * tiles ? counts[share + 1] : end) - counts[share] == count) {
    move_unchanged(ends, first, counts[share], count);
    return;
  }

  Line lines[DIGITS];
  uint starts[DIGITS], next[DIGITS];
  for (uint digit = 0; digit < DIGITS; digit++) {
    starts[digit] = next[digit] = counts[digit * tiles + tile];
  }
  for (size_t from = first; from < first + count; from++) {
    const KEY key = keys[from];
    const uint digit = digit_of(key, byte), to = next[digit]++;
    Line* line = lines + digit;
    line->keys[to % LINE_LEN] = key;
#if PAYLOAD_WORDS
    line->payloads[to % LINE_LEN] = payload_at(ends, from);
#endif
    if (to % LINE_LEN < LINE_LEN - 1) continue;
    const uint start = to + 1 - LINE_LEN;
    if (start < starts[digit]) {
      write_part(line, new_keys, new_payloads, starts[digit], to + 1);
    } else {
      stream(new_keys + start, line->keys, sizeof(line->keys));
#if PAYLOAD_WORDS
      stream((global Payload*)new_payloads + start, line->payloads, sizeof(line->payloads));
#endif
    }
  }
  for (uint digit = 0; digit < DIGITS; digit++) {
    const uint start = max(starts[digit], next[digit] / LINE_LEN * LINE_LEN);
    write_part(lines + digit, new_keys, new_payloads, start, next[digit]);
  }
}
