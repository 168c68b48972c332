// The steps of a GPU's pass that has scans or a selection. Hooks work where loads and stores
// coalesce: in each of its STEPS, a warp takes consecutive places. Their values then go through
// local memory into the rows of tile.cl, and results come back the same way.

#define place_of_step(step) (((warp_id() * STEPS + (step)) * WARP_SIZE + lane_id()) * WIDTH)
#define count_at(o, at) min(sub_sat((o)->count, (uint)(at)), (uint)WIDTH)

// The local memory of a pass.
typedef struct {
  local uint4* rows;
  local ulong2 *scratch, *warps;
  local ulong* answer;
  local uchar* marks;
} Shared;

// Loads LOADS steps from `first` on. The loads of an array that no hook of this stage uses vanish.
INLINE void load_steps(const Operands* o, Loaded* loaded, uint first) {
  const ulong own = place_of_step(0);
  if (o->count == TILE_LEN && is_aligned(o)) {
    UNROLL for (uint k = 0; k < LOADS; k++) {
      if (first + k < STEPS) load_aligned_step(o, own + (first + k) * STEP_LEN, loaded + k);
    }
  } else {
    UNROLL for (uint k = 0; k < LOADS; k++) {
      const ulong at = own + (first + k) * STEP_LEN;
      if (first + k < STEPS) load_short_step(o, at, count_at(o, at), loaded + k);
    }
  }
}

// Runs a hook for each step. `fetch` first takes the step's results of the scan before out of the
// rows, and `then` is a statement that may use `step`, `at` and `count`. The host writes EACH_STEP
// out, since compilers do not always unroll a loop that branches, and the steps would then leave
// the registers.
#define VISIT_STEPS(fetch, hook, then)       \
  {                                          \
    Loaded loaded[LOADS];                    \
    EACH_STEP(VISIT_STEP, fetch, hook, then) \
  }

#define VISIT_STEP(number, fetch, hook, then)                   \
  {                                                             \
    const uint step = number;                                   \
    const ulong at = (ulong)place_of_step(0) + step * STEP_LEN; \
    const uint count = count_at(o, at);                         \
    if (step % LOADS == 0) load_steps(o, loaded, step);         \
    if (!MIXES_WIDTHS) fetch(steps, step, rows);                \
    hook(o, loaded + step % LOADS, steps + step, at, count);    \
    then;                                                       \
  }

#define fetch_nothing(steps, step, rows) (void)0

// Asks the L2 cache for a tile that will be loaded soon.
INLINE void prefetch_streams(const Operands* o) {
#define PREFETCH(name, type, bits, start, load, is_shifted) \
  if (!is_shifted) prefetch_bytes(start + tile * TILE_LEN, TILE_LEN * sizeof(type));
  const ulong tile = o->tile + TILES_AHEAD;
  if (PTX >= 90 && LOOK_BACK && item_id() == 0 && len_of_tile(tile, o->len) == TILE_LEN) {
    EACH_STREAM(PREFETCH)
  }
}
