// Matrix times vector on GPUs. This file is compiled four times, which NAME() tells apart. WIDTH is
// 1, or the elements of 16 bytes for matrices whose lines are whole such vectors, and CHUNK is the
// type of so many. AT_ONCE is 1, or the number of vectors that share each load of the entries.
//
// A work-item has several loads under way at once: in a dot, STEPS from each of LINES lines, and in
// a blend, DEPTH.

#if AT_ONCE == 1
#define UNROLL_IF_ALONE UNROLL
#else
#define UNROLL_IF_ALONE _Pragma("unroll 1")
#endif

REAL NAME(element)(CHUNK chunk, uint k) {
  const union {
    CHUNK whole;
    REAL parts[WIDTH];
  } both = {chunk};
  return both.parts[k];
}

CHUNK NAME(entries_at)(global const CHUNK* from) {
#if WIDTH > 1
  return AS(CHUNK, load_once((global const uint4*)from));
#else
  return *from;
#endif
}

// `lanes` work-items share a line, and take several lines at once to have more loads under way.
GROUP_KERNEL void NAME(dot)(PARAMETERS) {
  local REAL scratch[GROUP_SIZE];
  TAKE_VECTORS(AT_ONCE > 1);
  BEGIN_PARTS;
  const uint shift = 31 - clz(lanes), lane = item_id() & (lanes - 1), teams = GROUP_SIZE >> shift;
  // Groups that start together share their part of x.
  const ulong blocks = ((outer - 1) << shift) / (LINES * GROUP_SIZE) + 1;
  const uint part = part_len < inner ? (uint)group / (uint)blocks : 0;
  const ulong own_block = group - part * blocks;
  const ulong first = own_block * teams * LINES + (item_id() >> shift);
  const ulong start = part * part_len;
  const uint chunks = min(part_len, inner - start) / WIDTH;
  global const CHUNK* restrict lines[LINES];
  UNROLL for (uint line = 0; line < LINES; line++) {
    lines[line] =
        (global const CHUNK*)(matrix + min(first + line * teams, outer - 1) * inner + start);
  }

  for (uint vector = first_vector; vector < end_vector; vector += AT_ONCE) {
    REAL high[AT_ONCE][LINES] = {{0}}, low[AT_ONCE][LINES] = {{0}};
    for (uint block = lane; block < chunks; block += STEPS * lanes) {
      CHUNK entries[STEPS][LINES], factors[STEPS][AT_ONCE];
      UNROLL for (uint step = 0; step < STEPS; step++) {
        const uint chunk = block + step * lanes;
        UNROLL for (uint line = 0; line < LINES; line++) entries[step][line] = 0;
        UNROLL for (uint v = 0; v < AT_ONCE; v++) factors[step][v] = 0;
        if (chunk < chunks) {
          UNROLL for (uint line = 0; line < LINES; line++) {
            entries[step][line] = NAME(entries_at)(lines[line] + chunk);
          }
          UNROLL for (uint v = 0; v < AT_ONCE; v++) {
            factors[step][v] =
                ((global const CHUNK*)(x + min(vector + v, end_vector - 1) * inner + start))[chunk];
          }
        }
      }
      UNROLL for (uint v = 0; v < AT_ONCE; v++) {
        REAL sums[LINES] = {0};
        UNROLL for (uint step = 0; step < STEPS; step++) {
          UNROLL for (uint line = 0; line < LINES; line++) {
            UNROLL for (uint k = 0; k < WIDTH; k++) {
              sums[line] = fma(NAME(element)(entries[step][line], k),
                               NAME(element)(factors[step][v], k), sums[line]);
            }
          }
        }
        UNROLL for (uint line = 0; line < LINES; line++) {
          ACCUMULATE(REAL, high[v][line], low[v][line], sums[line]);
        }
      }
    }
    UNROLL_ON_PTX for (uint each = 0; each < AT_ONCE * LINES; each++) {
      const uint v = each / LINES, line = each % LINES;
      const REAL total = sum_lanes(TOTAL(high[v][line], low[v][line]), lanes, scratch);
      const ulong place = first + line * teams;
      if (lane == 0 && place < outer && vector + v < end_vector)
        STORE(true, part, vector + v, place, total);
    }
  }
  END_PARTS(own_block, own_block * teams * LINES, teams * LINES, outer, scratch);
}

// Given a group's size, NVIDIA's compiler saves registers by putting each load off until its use.
#if PTX && AT_ONCE == 1
#define BLEND_KERNEL kernel
#else
#define BLEND_KERNEL GROUP_KERNEL
#endif

// `lanes` work-items lie side by side along a line, and the group's teams of them take turns down
// the lines.
BLEND_KERNEL void NAME(blend)(PARAMETERS) {
  local CHUNK totals[GROUP_SIZE];
  TAKE_VECTORS(AT_ONCE > 1);
  BEGIN_PARTS;
  const uint shift = 31 - clz(lanes), teams = GROUP_SIZE >> shift, team = item_id() >> shift;
  const ulong chunks = inner / WIDTH, blocks = ((chunks - 1) >> shift) + 1;
  const uint part = part_len < outer ? (uint)group / (uint)blocks : 0;
  const ulong own_block = group - part * blocks;
  const ulong chunk = (own_block << shift) + (item_id() & (lanes - 1));
  const ulong start = part * part_len;
  const uint count = chunk < chunks ? min(part_len, outer - start) : 0;
  global const CHUNK* restrict column = (global const CHUNK*)matrix + start * chunks + chunk;
  // Without x every weight is 1, and any memory can be loaded in its place.
  const bool is_weighted = WIDTH * AT_ONCE > 1 || x;
  global const REAL* restrict weights = is_weighted ? x : matrix;
#define WEIGHT(v, line)                                                                      \
  (CHUNK) select((REAL)1, weights[min(vector + v, end_vector - 1) * outer + start + (line)], \
                 (REAL_BITS)is_weighted)

  for (uint vector = first_vector; vector < end_vector; vector += AT_ONCE) {
    CHUNK high[AT_ONCE], low[AT_ONCE], rest[AT_ONCE];
    UNROLL for (uint v = 0; v < AT_ONCE; v++) high[v] = low[v] = 0;
    uint line = team;
    for (; line + (DEPTH - 1) * teams < count; line += DEPTH * teams) {
      CHUNK entries[DEPTH];
      UNROLL for (uint k = 0; k < DEPTH; k++) {
        entries[k] = NAME(entries_at)(column + (line + k * teams) * chunks);
      }
      UNROLL_ON_PTX for (uint v = 0; v < AT_ONCE; v++) {
        CHUNK sums = 0;
        UNROLL for (uint k = 0; k < DEPTH; k++) sums =
            fma(entries[k], WEIGHT(v, line + k * teams), sums);
        ACCUMULATE(CHUNK, high[v], low[v], sums);
      }
    }
    UNROLL for (uint v = 0; v < AT_ONCE; v++) rest[v] = 0;
    // The last line stands in for those beyond it, so that no load waits for a branch.
    if (line < count) {
      UNROLL_IF_ALONE for (uint k = 0; k < DEPTH - 1; k++) {
        const uint own = min(line + k * teams, count - 1);
        const CHUNK entries = column[own * chunks];
        UNROLL_ON_PTX for (uint v = 0; v < AT_ONCE; v++) {
          const CHUNK sums = fma(entries, WEIGHT(v, own), rest[v]);
          if (line + k * teams < count) rest[v] = sums;
        }
      }
    }
    UNROLL_ON_PTX for (uint v = 0; v < AT_ONCE; v++) {
      totals[item_id()] = TOTAL(high[v], low[v]) + rest[v];
      for (uint apart = GROUP_SIZE / 2; apart >= lanes; apart /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item_id() < apart) totals[item_id()] += totals[item_id() + apart];
      }
      if (team == 0 && chunk < chunks && vector + v < end_vector) {
        UNROLL_IF_ALONE for (uint k = 0; k < WIDTH; k++) {
          STORE(false, part, vector + v, chunk * WIDTH + k,
                ((local REAL*)totals)[item_id() * WIDTH + k]);
        }
      }
      if (AT_ONCE > 1) barrier(CLK_LOCAL_MEM_FENCE);
    }
  }
  END_PARTS(own_block, (own_block << shift) * WIDTH, lanes * WIDTH, inner, totals);
}

#undef NAME
#undef WIDTH
#undef CHUNK
#undef STEPS
#undef AT_ONCE
#undef UNROLL_IF_ALONE
#undef BLEND_KERNEL
