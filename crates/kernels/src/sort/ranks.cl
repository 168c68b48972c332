// How the lanes of a warp that hold one digit take its next slots, in their order.

#if PTX

typedef struct {
  uint next;
} Tally;

// A vote on each bit costs less than the instruction `match`, or than meeting in local memory.
INLINE_ON_PTX uint lanes_with(uint digit, local Tally* tally) {
  uint lanes = UINT_MAX;
  UNROLL for (uint bit = 0; bit < 8; bit++) {
    uint alike;
    asm volatile(
        "{ .reg .pred p; and.b32 %0, %1, %2; setp.ne.u32 p, %0, 0;"
        "  vote.sync.ballot.b32 %0, p, 0xffffffff; @!p not.b32 %0, %0; }"
        : "=r"(alike)
        : "r"(digit), "r"(1u << bit));
    lanes &= alike;
  }
  return lanes;
}

// Several small numbers share a register. The compiler would see through shifts, and undo them.
INLINE_ON_PTX uint part_of(const uint* words, uint k, uint bits) {
  uint part;
  asm("bfe.u32 %0, %1, %2, %3;"
      : "=r"(part)
      : "r"(words[k * bits / 32]), "r"(k * bits % 32), "r"(bits));
  return part;
}

INLINE_ON_PTX void append_part(uint* words, uint k, uint bits, uint part) {
  if (k * bits % 32 > 0) {
    asm("bfi.b32 %0, %0, %1, %2, %3;"
        : "+r"(part)
        : "r"(words[k * bits / 32]), "r"(k * bits % 32), "r"(bits));
  }
  words[k * bits / 32] = part;
}

#define PARTS(name, bits) uint name[(ROW_LEN * bits + 31) / 32]

#else

typedef struct {
  uint next, lanes;
} Tally;

uint lanes_with(uint digit, local Tally* tally) {
  atomic_or(&tally->lanes, 1u << lane_id());
  warp_sync();
  return tally->lanes;
}

#define part_of(words, k, bits) words[k]
#define append_part(words, k, bits, part) words[k] = (part)
#define PARTS(name, bits) ushort name[ROW_LEN]

#endif

INLINE_ON_PTX uint take_slot(local Tally* tallies, uint digit) {
  const uint lanes = lanes_with(digit, tallies + digit);
  const uint slot = tallies[digit].next + popcount(lanes & ((1u << lane_id()) - 1));
  warp_sync();
  if (lanes >> lane_id() == 1) tallies[digit] = (Tally){slot + 1};
  warp_sync();
  return slot;
}
