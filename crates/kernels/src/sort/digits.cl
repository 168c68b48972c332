// What a sort's kernels share. Keys move as they are, and only their digits come from order.cl, so
// no NaN loses its payload and no zero its sign.
//
// The host defines ROW_LEN and DESCENDING; PAYLOAD_WORD and PAYLOAD_WORDS, which make up
// what moves with a key; and NUMBERED, if that is the key's first place.

#define DIGITS 256
#define TILE_LEN (GROUP_SIZE * ROW_LEN)

uint digit_of(KEY bits, uint byte) {
  const KEY key = KEY_OF(KEY, bits);
  return (uint)((DESCENDING ? ~key : key) >> 8 * byte) % DIGITS;
}

// Names the keys of an ARRAY, their number, and the tiles that the host has launched for them.
#define OPEN_KEYS(array)                             \
  global const KEY* all_keys = start_of(KEY, array); \
  const uint len = len_of(KEY, array), tiles = (max_len_of(KEY, array) - 1) / TILE_LEN + 1

#define SCATTER_PARAMETERS                                                               \
  ARRAY(input), ARRAY(old_payloads), global const void *all_counts, global uint *states, \
      global void *all_new_keys, global void *new_payloads, uint byte

#define OPEN_SCATTER                      \
  OPEN_KEYS(input);                       \
  global const KEY* keys = all_keys;      \
  global KEY* new_keys = all_new_keys;    \
  global const uint* counts = all_counts; \
  global const void* payloads = start_of(uchar, old_payloads)

#if PAYLOAD_WORDS

typedef struct {
  PAYLOAD_WORD words[PAYLOAD_WORDS];
} Payload;

Payload payload_at(global const void* payloads, uint place, uint byte) {
  if (NUMBERED && byte == 0) return (Payload){{(PAYLOAD_WORD)place}};
  return ((global const Payload*)payloads)[place];
}

#endif

// A pass for keys that are in order already: `count` of them, from `from` on, go to `to`.
void move_unchanged(global const KEY* keys, global const void* payloads, global KEY* new_keys,
                    global void* new_payloads, uint from, uint to, uint count, uint byte) {
  PARTLY_UNROLL_ON_PTX for (size_t k = item_id(); k < count; k += GROUP_SIZE) {
    new_keys[to + k] = keys[from + k];
#if PAYLOAD_WORDS
    ((global Payload*)new_payloads)[to + k] = payload_at(payloads, from + k, byte);
#endif
  }
}
