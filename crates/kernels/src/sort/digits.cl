// What a sort's kernels share. Keys move as they are, and only their digits come from order.cl, so
// no NaN loses its payload and no zero its sign.
//
// The host defines ROW_LEN and DESCENDING; PAYLOAD_WORD and PAYLOAD_WORDS, which make up
// what moves with a key; and NUMBERED, if that is the key's first place.

#define DIGITS 256
#define TILE_LEN (GROUP_SIZE * ROW_LEN)

// A number whose ascending order is the order that is wanted.
KEY rank_of(KEY bits) {
  const KEY key = KEY_OF(KEY, bits);
  return DESCENDING ? ~key : key;
}

uint digit_of(KEY bits, uint byte) { return (uint)(rank_of(bits) >> 8 * byte) % DIGITS; }

typedef struct {
  PAYLOAD_WORD words[PAYLOAD_WORDS > 0 ? PAYLOAD_WORDS : 1];
} Payload;

// Where one step of a sort reads and writes.
typedef struct {
  global const HANDED_OVER KEY* keys;
  global const HANDED_OVER Payload* payloads;
  global KEY* new_keys;
  global Payload* new_payloads;
  // Whether the keys are still in their first places.
  bool is_first;
} Ends;

// Names the ends of a kernel with these parameters, and the number of its keys.
#define SORT_INPUTS ARRAY(input), ARRAY(old_payloads)
#define SORT_RESULTS global void *all_new_keys, global void *all_new_payloads
#define OPEN_SORT(is_first)                                                               \
  const Ends ends = {start_of(KEY, input), start_of(Payload, old_payloads), all_new_keys, \
                     all_new_payloads, is_first};                                         \
  const uint len = len_of(KEY, input)

// The tiles that the host has launched for an ARRAY of keys.
#define launched_tiles(array) ((uint)((max_len_of(KEY, array) - 1) / TILE_LEN + 1))

INLINE_ON_PTX Payload payload_at(Ends ends, uint place) {
  if (NUMBERED && ends.is_first) return (Payload){{(PAYLOAD_WORD)place}};
  return ends.payloads[place];
}

INLINE_ON_PTX void move_key(Ends ends, uint from, uint to) {
  ends.new_keys[to] = ends.keys[from];
  if (PAYLOAD_WORDS) ends.new_payloads[to] = payload_at(ends, from);
}

// A few keys with their payloads. The compiler cannot move a load before a store that may overlap
// it, so a work-item loads these together, and waits for memory once.
#define HANDFUL (PAYLOAD_WORDS * sizeof(PAYLOAD_WORD) > 8 ? 2 : 8)

typedef struct {
  KEY keys[HANDFUL];
  Payload payloads[HANDFUL];
} Handful;

// Loads every GROUP_SIZE-th key from `first` on. The key at `last` stands in for any beyond it.
INLINE_ON_PTX void load_handful(Handful* handful, Ends ends, uint first, uint last) {
  UNROLL_ON_PTX for (uint k = 0; k < HANDFUL; k++) {
    const uint place = min(first + k * GROUP_SIZE, last);
    handful->keys[k] = ends.keys[place];
    if (PAYLOAD_WORDS) handful->payloads[k] = payload_at(ends, place);
  }
}

INLINE_ON_PTX void store_one(const Handful* handful, uint k, Ends ends, uint place) {
  ends.new_keys[place] = handful->keys[k];
  if (PAYLOAD_WORDS) ends.new_payloads[place] = handful->payloads[k];
}

// A step for keys that are in order already: `count` of them, from `from` on, go to `to`.
INLINE_ON_PTX void move_unchanged(Ends ends, uint from, uint to, uint count) {
#if GROUP_SIZE == 1
  for (size_t k = 0; k < count; k++) {
    ends.new_keys[to + k] = ends.keys[from + k];
    if (PAYLOAD_WORDS) ends.new_payloads[to + k] = payload_at(ends, from + k);
  }
#else
  for (uint first = item_id(); first < count; first += HANDFUL * GROUP_SIZE) {
    Handful handful;
    load_handful(&handful, ends, from + first, from + count - 1);
    UNROLL_ON_PTX for (uint k = 0; k < HANDFUL; k++) {
      if (first + k * GROUP_SIZE < count) store_one(&handful, k, ends, to + first + k * GROUP_SIZE);
    }
  }
#endif
}
