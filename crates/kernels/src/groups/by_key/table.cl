// The table of all keys, in global memory. It starts as zeros.
//
// In a dense table a key's slot is its rank less `least`. In a hashed one, a slot is claimed by
// writing the rank to it, and the rank 0 has the last slot to itself. So no key is reserved.

// A table that is at most 70% full has a slot for every key within so many tries, all but surely.
#define MOST_TRIES 128

// The planes above the values' own, which get too little to wrap.
#define SPARE_PLANES 3

typedef struct {
  global uint *has_failed, *found, *marks, *counts;
  global long* cells;
  global RANK* ranks;
  global KEY_value *leasts, *greatests;
  RANK least;
  uint slots, planes;
  int origin;
  bool is_dense;
  ulong seed;
} Table;

// The layout has the slots, a multiple of 2; the planes, with the spare ones; the origin; whether
// the table is dense; its least rank; and the seed of its hash.
INLINE_ON_PTX Table open_table(global void* memory, ulong8 layout) {
  Table table;
  const uint slots = table.slots = layout.s0;
  table.planes = layout.s1, table.origin = layout.s2, table.is_dense = layout.s3;
  table.least = layout.s4, table.seed = layout.s5;
  table.has_failed = memory, table.found = table.has_failed + 1;
  table.marks = table.has_failed + 64;
  table.counts = table.marks + slots;
  table.ranks = (global RANK*)(table.counts + COUNTS * slots);
  table.leasts = (global KEY_value*)(table.ranks + (table.is_dense ? 0 : slots));
  table.greatests = table.leasts + LEASTS * slots;
  table.cells = (global long*)(table.greatests + GREATESTS * slots);
  return table;
}

// The seed is new for each call, so no set of keys collides on purpose.
INLINE uint hash_of(RANK rank, ulong seed) {
  uint hash = sizeof(RANK) == 4 ? (uint)rank + (uint)seed : (uint)(rank * (seed | 1) >> 32);
  hash = (hash ^ hash >> 16) * 0x7feb352du;
  return (hash ^ hash >> 15) * 0x846ca68bu;
}

#define next_hash(hash) ((hash)*0x2c9277b5u + 0xac564b05u)

#if RANK_BYTES == 4
#define claim(entry, rank) atomic_cmpxchg(entry, 0, rank)
#else
#define claim(entry, rank) atom_cmpxchg(entry, 0, rank)
#endif

#if KEY_BYTES_value == 4
#define raise_atomically(entry, x) atomic_max(entry, x)
#else
#define raise_atomically(entry, x) atom_max(entry, x)
#endif

#define raise_to(space, entry, x) \
  if ((x) > peek(space, KEY_value, entry)) raise_atomically(entry, x)

#define NOWHERE UINT_MAX

// These take a table of either address space. The second is the body of a function that finds or
// claims a rank's slot.
#define dense_slot(table, rank) \
  ((RANK)(rank) - (table)->least < (table)->slots ? (uint)((RANK)(rank) - (table)->least) : NOWHERE)
#define FIND_HASHED(space, table, tries)                                               \
  if (rank == 0) return table->slots - 1;                                              \
  uint hash = hash_of(rank, table->seed);                                              \
  ROLLED_ON_PTX for (uint tried = 0; tried < tries; tried++, hash = next_hash(hash)) { \
    const uint slot = mul_hi(hash, table->slots - 1);                                  \
    RANK found = peek(space, RANK, table->ranks + slot);                               \
    if (found == 0) found = claim(table->ranks + slot, rank);                          \
    if (found == 0 || found == rank) return slot;                                      \
  }                                                                                    \
  return NOWHERE

#define rank_in(table, slot) ((table)->is_dense ? (table)->least + (slot) : (table)->ranks[slot])

INLINE uint find_slot(const Table* table, RANK rank) {
  if (table->is_dense) return dense_slot(table, rank);
  FIND_HASHED(global, table, MOST_TRIES);
}

// 1 or -1 if adding x took a signed word from `before` past one of its ends, and else 0.
#define CARRY(before, x, after) \
  ((((before) ^ (after)) & ((x) ^ (after))) >= 0 ? 0 : (x) < 0 ? -1 : 1)

// It tells whether the cell was 0, as it is for the first of a key's rows.
INLINE bool add_to_cell(const Table* table, uint slot, uint plane, long piece) {
  global long* cell = table->cells + (ulong)plane * table->slots + slot;
  const long before = atom_add(cell, piece);
  for (long old = before; (piece = CARRY(old, piece, (long)((ulong)old + piece))) != 0;) {
    cell += 2 * (ulong)table->slots;
    old = atom_add(cell, piece);
  }
  return before == 0;
}

// Says that a row has found no slot, or no plane. The host then tries a larger table, or sorts.
INLINE void fail_table(const Table* table) {
  if (!peek(global, uint, table->has_failed)) atomic_or(table->has_failed, 1);
}

INLINE void mark_slot(const Table* table, uint slot, uint marks) {
  if (marks & ~peek(global, uint, table->marks + slot)) atomic_or(table->marks + slot, marks);
}

INLINE void add_to_table(const Table* table, const Row* row) {
  const uint slot = find_slot(table, row->rank);
  const bool has_plane = !SUMS || (uint)row->plane <= table->planes - SPARE_PLANES - PIECES;
  if (slot == NOWHERE || !has_plane) return fail_table(table);
  bool may_be_new = true;
#if COUNTS
  may_be_new = atomic_inc(table->counts + slot) == 0;
#endif
#if SUMS
  const bool was_zero = add_to_cell(table, slot, row->plane, row->pieces[0]);
  if (row->pieces[1] != 0) add_to_cell(table, slot, row->plane + 1, row->pieces[1]);
  may_be_new = COUNTS ? may_be_new : was_zero;
#endif
  if (LEASTS) raise_to(global, table->leasts + slot, least_entry(row->order));
  if (GREATESTS) raise_to(global, table->greatests + slot, row->order);
  // Nobody waits for this atomic, as they would for a look at the marks.
  if (may_be_new || (SUMS && row->marks)) atomic_or(table->marks + slot, IS_PRESENT | row->marks);
}
