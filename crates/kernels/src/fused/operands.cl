// What a pass works with: its operands, its tile, and the loads and stores of a step.
//
// The host defines these, of which the lists call a macro for each of their entries:
//   OPERAND_PARAMETERS, OPERAND_FIELDS, OPEN_OPERANDS    the arrays, scalars and outputs
//   STEP_FIELDS                                          what the hooks of a step leave behind
//   EACH_STREAM(name, type, bits, start, load, is_shifted)
//   EACH_STORE(name, bits)
//   STAGES, FOLDS                                        the scans, with a selection's count; the
//   folds
//
// A pass takes one launch where it can, in the phase WHOLE. Otherwise a ledger in global memory
// goes from launch to launch. Without look-back, each stage has a phase of its number that leaves
// the tiles' totals there. The phase PART then makes the arrays, and a last launch finishes the
// folds.

#define WHOLE STAGES
#define PART (STAGES + 1)

typedef struct {
  OPERAND_FIELDS
  ulong len;        // the places of this chunk
  ulong origin;     // the places of the chunks before it
  ulong tiles;      // of this chunk, by the bound on its length
  ulong all_tiles;  // of all chunks
  ulong chunk;      // its number
  uint phase;
  global ulong* ledger;
  global uint *states, *status;
  uint generation;
  ulong tile, first;  // this group's tile, and its first place in the chunk
  uint count;         // its places
  ulong fault;
  bool is_streaming;  // whether the stores go past the cache
} Operands;

#if STAGES + FOLDS > 0
#define LEDGER_PARAMETER , global void* ledger
#define LEDGER ledger
#else
#define LEDGER_PARAMETER
#define LEDGER 0
#endif

#if LOOK_BACK && STAGES > 0
#define STATE_PARAMETERS , global void *states, uint generation
#define OPEN_STATES o->states = states, o->generation = generation
#else
#define STATE_PARAMETERS
#define OPEN_STATES
#endif

#if CAN_FAIL
#define STATUS_PARAMETER , global uint* status
#define STATUS status
#else
#define STATUS_PARAMETER
#define STATUS 0
#endif

#define PARAMETERS \
  OPERAND_PARAMETERS ulong4 sizes, uint phase LEDGER_PARAMETER STATE_PARAMETERS STATUS_PARAMETER

INLINE void open_sizes(Operands* o, ulong4 sizes) {
  o->len = sizes.x, o->origin = sizes.y, o->all_tiles = sizes.z, o->chunk = sizes.w;
  o->tiles = last_tile(sizes.x) + 1;
}

#define OPEN_PASS                                                                \
  Operands operands, *o = &operands;                                             \
  open_sizes(o, sizes);                                                          \
  o->phase = phase, o->ledger = LEDGER, o->status = STATUS, o->fault = NO_FAULT; \
  OPEN_STATES;                                                                   \
  OPEN_OPERANDS

INLINE void open_tile(Operands* o, ulong tile) {
  o->tile = tile, o->first = tile * TILE_LEN, o->count = len_of_tile(tile, o->len);
}

#define writes_outputs(o) (LOOK_BACK || STAGES == 0 || (o)->phase >= WHOLE)

INLINE void report_faults(const Operands* o) {
  if (CAN_FAIL) report_fault(o->status, o->fault);
}

// The ledger holds the count of the groups that have ended, two carries for each stage, each fold's
// partial results, and each stage's bases. Chunks take turns with the carries.
#define carry_of(o, stage, chunk) ((o)->ledger + 2 + 2 * (stage) + (chunk) % 2)
#define partials_of(o, fold) ((global ulong2*)(o)->ledger + 1 + STAGES + (fold) * (o)->all_tiles)
#define bases_of(o, stage) ((global ulong*)partials_of(o, FOLDS) + (stage) * ((o)->tiles + 1))

// In a hook: the places, counted through all chunks, and whether they exist.
#define PLACES_AT(o, at) ((SIMD_OF(long))((long)((o)->origin + (o)->first + (at))) + LANE_IDS(long))
#define OWN_PLACES PLACES_AT(o, at + k)
#define EXISTS TRUTH((SIMD_OF(uint))(k) + LANE_IDS(uint) < (SIMD_OF(uint))(count))

#define STREAM_FIELD(name, type, bits, start, load, is_shifted) STEP_OF(type, bits) name;

typedef struct {
  char unused;
  EACH_STREAM(STREAM_FIELD)
} Loaded;

typedef struct {
  char unused;
  STEP_FIELDS
} Step;

#define HOOK_PARAMETERS Operands *o, const Loaded *loaded, Step *step, ulong at, uint count

// The ways to load a step's values.
#define load_aligned_bits(bits, from) (*(global const WIDE(bits)*)(from))
#define load_bits_once(bits, from) AS(WIDE(bits), load_once((global const uint4*)(from)))
#if WIDTH == 1
#define load_loose_bits load_aligned_bits
#else
#define load_loose_bits(bits, from) PASTE(vload, WIDTH)(0, (global const bits*)(from))
#endif

// Whether each stream that is not shifted starts on a vector.
INLINE bool is_aligned(const Operands* o) {
#define IS_ALIGNED(name, type, bits, start, load, is_shifted) \
  &&(is_shifted || (size_t)(start) % sizeof(WIDE(bits)) == 0)
  return !CPU && (WIDTH == 1 || (true EACH_STREAM(IS_ALIGNED)));
}

INLINE void load_aligned_step(const Operands* o, ulong at, Loaded* loaded) {
#define LOAD_ALIGNED(name, type, bits, start, load, is_shifted) \
  loaded->name.all = load(bits, start + o->first + at);
  EACH_STREAM(LOAD_ALIGNED)
}

INLINE void load_loose_step(const Operands* o, ulong at, Loaded* loaded) {
#define LOAD_LOOSE(name, type, bits, start, load, is_shifted) \
  loaded->name.all = load_loose_bits(bits, start + o->first + at);
  EACH_STREAM(LOAD_LOOSE)
}

// The first `count` values of a step, and zeros after them.
INLINE void load_short_step(const Operands* o, ulong at, uint count, Loaded* loaded) {
#if WIDTH > 1
#define CLEAR(name, type, bits, start, load, is_shifted) loaded->name.all = 0;
  EACH_STREAM(CLEAR)
#endif
#define LOAD_SHORT(name, type, bits, start, load, is_shifted) \
  if (k < count) loaded->name.lane[k] = (start)[o->first + at + k];
  UNROLL for (uint k = 0; k < WIDTH; k++) { EACH_STREAM(LOAD_SHORT) }
}

#if CPU && WIDTH > 1
#define store_bits(bits, values, to)        \
  if (o->is_streaming) {                    \
    stream8(bits, values, to);              \
  } else {                                  \
    vstore8(values, 0, (global bits*)(to)); \
  }
#else
#define store_bits(bits, values, to) *(global WIDE(bits)*)(to) = values;
#endif

INLINE void store_step(const Operands* o, const Step* step, ulong at, uint count) {
#define STORE_WHOLE(name, bits) store_bits(bits, step->name.all, o->name + o->first + at)
#define STORE_SHORT(name, bits) \
  if (k < count) o->name[o->first + at + k] = step->name.lane[k];
  if (count == WIDTH) {
    EACH_STORE(STORE_WHOLE)
  } else {
    UNROLL for (uint k = 0; k < WIDTH; k++) { EACH_STORE(STORE_SHORT) }
  }
}
