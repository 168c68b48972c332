// Operations on memory that a group's work-items share. A CPU's group is one work-item, so its
// local memory needs no atomics.

// Reads a word that others change with atomics. An old value must do no harm.
#if PTX || CPU
#define peek(space, type, word) (*(volatile space type*)(word))
#else
#define peek(space, type, word) PASTE(atomic_peek_, type)(word)
#define atomic_peek_uint(word) atomic_or(word, 0)
#define atomic_peek_ulong(word) atom_add(word, 0)
#endif

// Each gives the word as it was before.
#if CPU
INLINE uint add_locally(local uint* word, uint x) {
  const uint before = *word;
  *word = before + x;
  return before;
}
#define count_locally(word) add_locally(word, 1)
#else
#define add_locally(word, x) atomic_add(word, x)
#define count_locally(word) atomic_inc(word)
#endif

// Adds to a 64-bit count, which starts as zeros.
void add_to_count(global uint* words, uint x) {
#if PTX
  if (x > 0) asm volatile("red.global.add.u64 [%0], %1;" ::"l"(words), "l"((ulong)x) : "memory");
#else
  if (x > 0 && atomic_add(words, x) > UINT_MAX - x) atomic_inc(words + 1);
#endif
}

void clear_locally(local uint* words, uint count) {
  for (uint word = item_id(); word < count; word += GROUP_SIZE) words[word] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
}
