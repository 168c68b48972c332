// What the reductions share. A work-item takes values WIDTH at a time into a `Run`, which has a
// lane for each. A partial result is two 64-bit words, whose meaning the operator's file gives.
//
// The host defines STEP_LEN, the distance between a run's steps. The operator's file defines:
//   Run, start_run(run), take(run, values, step)
//   PADDING(first value of the tile)    a value that changes no result
//   run_result(run, place of its first value)
//   IDENTITY, combine(a, b)             in any order, but always the same
//   close_tile(total, tile)             the partial result that a tile leaves in memory
//   reopen_tile(partial, first)         the reverse, for a tile that starts at `first`
//   close_tiles(total, partials)        the partial result of all tiles
//   OF_NOTHING                          the partial result of an empty array
//   finish(total, result)               tells whether there is a result, and it fits

#pragma OPENCL FP_CONTRACT OFF

#define ACC ulong2
#if WIDTH == 1
#define WIDE(type) type
#else
#define WIDE(type) PASTE(type, WIDTH)
#endif
#define CONVERT(type, x) PASTE(convert_, WIDE(type))(x)

#define LANES(type)   \
  union {             \
    WIDE(type) all;   \
    type lane[WIDTH]; \
  }
