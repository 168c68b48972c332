// Matrix times vector on GPUs. This file is compiled twice: with a WIDTH of 1, and with 16-byte
// vectors for matrices whose lines are whole vectors. NAME() tells the two apart, and CHUNK is the
// type of WIDTH elements. A work-item has several loads under way at once: in a dot, STEPS from
// each of LINES lines, and in a blend, DEPTH.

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
  BEGIN_PARTS;
  const uint shift = 31 - clz(lanes), lane = item_id() & (lanes - 1), teams = GROUP_SIZE >> shift;
  // Groups that start together share their part of x.
  const ulong blocks = ((outer - 1) << shift) / (LINES * GROUP_SIZE) + 1;
  const uint part = part_len < inner ? (uint)group_id() / (uint)blocks : 0;
  const ulong own_block = group_id() - part * blocks;
  const ulong first = own_block * teams * LINES + (item_id() >> shift);
  const ulong start = part * part_len;
  const uint chunks = min(part_len, inner - start) / WIDTH;
  global const CHUNK* restrict factors = (global const CHUNK*)(x + start);

  global const CHUNK* restrict lines[LINES];
  REAL high[LINES], low[LINES];
  UNROLL for (uint line = 0; line < LINES; line++) {
    lines[line] =
        (global const CHUNK*)(matrix + min(first + line * teams, outer - 1) * inner + start);
    high[line] = low[line] = 0;
  }
  for (uint block = lane; block < chunks; block += STEPS * lanes) {
    CHUNK entries[STEPS][LINES], factor[STEPS];
    UNROLL for (uint step = 0; step < STEPS; step++) {
      const uint chunk = block + step * lanes;
      factor[step] = 0;
      UNROLL for (uint line = 0; line < LINES; line++) entries[step][line] = 0;
      if (chunk < chunks) {
        UNROLL for (uint line = 0; line < LINES; line++) entries[step][line] =
            NAME(entries_at)(lines[line] + chunk);
        factor[step] = factors[chunk];
      }
    }
    REAL sums[LINES] = {0};
    UNROLL for (uint step = 0; step < STEPS; step++) {
      UNROLL for (uint line = 0; line < LINES; line++) {
        UNROLL for (uint k = 0; k < WIDTH; k++) {
          sums[line] = fma(NAME(element)(entries[step][line], k), NAME(element)(factor[step], k),
                           sums[line]);
        }
      }
    }
    UNROLL for (uint line = 0; line < LINES; line++)
        ACCUMULATE(REAL, high[line], low[line], sums[line]);
  }
  UNROLL for (uint line = 0; line < LINES; line++) {
    const REAL total = sum_lanes(TOTAL(high[line], low[line]), lanes, scratch);
    const ulong place = first + line * teams;
    if (lane == 0 && place < outer) STORE(true, part, place, total);
  }
  END_PARTS(own_block, own_block * teams * LINES, teams * LINES, outer, scratch);
}

// `lanes` work-items lie side by side along a line, and the group's teams of them take turns down
// the lines.
GROUP_KERNEL void NAME(blend)(PARAMETERS) {
  local CHUNK totals[GROUP_SIZE];
  BEGIN_PARTS;
  const uint shift = 31 - clz(lanes), teams = GROUP_SIZE >> shift, team = item_id() >> shift;
  const ulong chunks = inner / WIDTH, blocks = ((chunks - 1) >> shift) + 1;
  const uint part = part_len < outer ? (uint)group_id() / (uint)blocks : 0;
  const ulong own_block = group_id() - part * blocks;
  const ulong chunk = (own_block << shift) + (item_id() & (lanes - 1));
  const ulong start = part * part_len;
  const uint count = chunk < chunks ? min(part_len, outer - start) : 0;
  global const CHUNK* restrict column = (global const CHUNK*)matrix + start * chunks + chunk;
  global const REAL* restrict weights = x + start;

  CHUNK high = 0, low = 0, rest = 0;
  uint line = team;
  for (; line + (DEPTH - 1) * teams < count; line += DEPTH * teams) {
    CHUNK entries[DEPTH], sums = 0;
    UNROLL for (uint k = 0; k < DEPTH; k++) entries[k] =
        NAME(entries_at)(column + (line + k * teams) * chunks);
    UNROLL for (uint k = 0; k < DEPTH; k++) sums +=
        entries[k] * (weighted ? weights[line + k * teams] : 1);
    ACCUMULATE(CHUNK, high, low, sums);
  }
  UNROLL for (uint k = 0; k < DEPTH - 1; k++) {
    if (line < count) rest += column[line * chunks] * (weighted ? weights[line] : 1);
    line += teams;
  }
  totals[item_id()] = TOTAL(high, low) + rest;
  for (uint apart = GROUP_SIZE / 2; apart >= lanes; apart /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item_id() < apart) totals[item_id()] += totals[item_id() + apart];
  }
  if (team == 0 && chunk < chunks) {
    UNROLL for (uint k = 0; k < WIDTH; k++) {
      STORE(false, part, chunk * WIDTH + k, NAME(element)(totals[item_id()], k));
    }
  }
  END_PARTS(own_block, (own_block << shift) * WIDTH, lanes * WIDTH, inner, totals);
}

#undef NAME
#undef WIDTH
#undef CHUNK
#undef STEPS
