// How the tiles of one stage learn their bases. Each stage is an instance of the scan's blocks.
//
// The host defines STAGE, its number, and CARRIES: whether it goes on from the chunk before.

INLINE ACC carried(const Operands* o) {
  return CARRIES && o->chunk > 0 ? load_partial(carry_of(o, STAGE, o->chunk), 0) : IDENTITY;
}

INLINE void carry_on(const Operands* o, ACC through) {
  if (CARRIES) store_partial(carry_of(o, STAGE, o->chunk + 1), 0, through);
}

#if LOOK_BACK

// Gives the tile its base. Tells whether the pass goes on, as it always does here.
INLINE bool find_base(const Operands* o, ACC total, ACC* base, local ACC* scratch,
                      local ACC* answer) {
  global uint* states = o->states + STAGE * (o->tiles + 1) * STATE_WORDS;
  *base = look_back(states, o->tile, o->generation, carried(o), total, false, scratch, answer);
  if (o->phase == PART && o->tile == o->tiles - 1 && item_id() == 0) {
    carry_on(o, combine(*base, total));
  }
  return true;
}

#else

// The base of a tile, once the phase of this stage is past.
INLINE ACC base_of(const Operands* o, ulong tile) {
  return o->phase > STAGE && o->phase != WHOLE ? load_partial(bases_of(o, STAGE), tile) : IDENTITY;
}

// In the phase of this stage, leaves the tile's total in the ledger. Tells whether the pass goes
// on.
INLINE bool leave_total(const Operands* o, ACC total) {
  if (o->phase == STAGE && item_id() == 0) store_partial(bases_of(o, STAGE), o->tile, total);
  return o->phase != STAGE;
}

INLINE bool find_base(const Operands* o, ACC total, ACC* base, local ACC* scratch,
                      local ACC* answer) {
  barrier(CLK_LOCAL_MEM_FENCE);
  *base = base_of(o, o->tile);
  return leave_total(o, total);
}

// One work-group: each total becomes its tile's base, and the total of all follows them.
GROUP_KERNEL void scan_totals_of(global void* ledger, ulong4 sizes) {
  SUMS_STORAGE;
  Operands operands, *o = &operands;
  open_sizes(o, sizes);
  o->ledger = ledger;
  const ACC through = scan_totals(bases_of(o, STAGE), o->tiles, carried(o));
  if (item_id() > 0) return;
  store_partial(bases_of(o, STAGE), o->tiles, through);
  carry_on(o, through);
}

#endif

// Notes an overflow on the way from one result to the next, for a scan that has met one. A float's
// value is taken to be finite, which is true of the first that this finds.
INLINE void note_overflow(Operands* o, RESULT before, RESULT after, ulong at) {
#if FLOATING
  const VALUE x = 0;
#else
  const VALUE x = AS(VALUE, (ACC)after - (ACC)before);
#endif
  if (at < o->count && overflows(before, x, after)) {
    o->fault = min(o->fault, fault_at(TERM, o->origin + o->first + at));
  }
}
