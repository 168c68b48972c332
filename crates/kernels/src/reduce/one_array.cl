// The hooks of steps.cl for the reduction of one array.

typedef struct {
  global const STORED* tile;
  Run run;
} Walk;

typedef WIDE(STORED) Loaded;

INLINE_ON_PTX void load_step(const Walk* walk, ulong at, Loaded* loaded) {
#if WIDTH * STORED_BYTES == 16
  *loaded = AS(WIDE(STORED), load_once((global const uint4*)(walk->tile + at)));
#else
  *loaded = PASTE(vload, WIDTH)(0, walk->tile + at);
#endif
}

INLINE_ON_PTX void take_step(Walk* walk, const Loaded* loaded, ulong at, uint step) {
  take(&walk->run, widen_loaded(WIDTH, *loaded), step);
}

INLINE_ON_PTX void take_loose_step(Walk* walk, ulong at, uint step) {
  take(&walk->run, load_values(WIDTH, walk->tile + at), step);
}

INLINE_ON_PTX void take_last_step(Walk* walk, ulong at, uint step, uint count) {
  LANES(VALUE) rest;
  UNROLL for (uint k = 0; k < WIDTH; k++) {
    rest.lane[k] = k < count ? load_value(walk->tile + at + k) : PADDING(load_value(walk->tile));
  }
  take(&walk->run, rest.all, step);
}
