// Matrix times vector on CPUs. A work-item makes `lanes` results; the host defines MAX_LANES.
//
// One loop serves any number of vectors, so the compiler may fuse multiplications where it likes.
#pragma OPENCL FP_CONTRACT ON

#define REAL8 PASTE(REAL, 8)

REAL short_dot(global const REAL* line, global const REAL* x, uint len) {
  REAL8 even = 0, odd = 0;
  uint i = 0;
  for (; i + 16 <= len; i += 16) {
    even += vload8(0, line + i) * vload8(0, x + i);
    odd += vload8(1, line + i) * vload8(1, x + i);
  }
  even += odd;
  even.lo += even.hi;
  REAL sum = (even.s0 + even.s2) + (even.s1 + even.s3);
  for (; i < len; i++) sum += line[i] * x[i];
  return sum;
}

CHUNK_KERNEL void dot_any(PARAMETERS) {
  TAKE_VECTORS(true);
  const ulong blocks = (outer - 1) / lanes + 1, part = group / blocks,
              first = group % blocks * lanes;
  const ulong start = part * part_len, end = min(inner, start + part_len);
  for (uint vector = first_vector; vector < end_vector; vector++) {
    global const REAL* factors = x + vector * inner;
    for (ulong line = first; line < min(outer, first + lanes); line++) {
      REAL high = 0, low = 0;
      for (ulong i = start; i < end; i += 512) {
        ACCUMULATE(REAL, high, low,
                   short_dot(matrix + line * inner + i, factors + i, min(end - i, 512ul)));
      }
      STORE(true, part, vector, line, TOTAL(high, low));
    }
  }
}

CHUNK_KERNEL void blend_any(PARAMETERS) {
  TAKE_VECTORS(true);
  const ulong blocks = (inner - 1) / lanes + 1, part = group / blocks;
  const ulong first = group % blocks * lanes, end = min(outer, (part + 1) * part_len);
  const uint len = min(inner - first, (ulong)lanes);
  REAL high[MAX_LANES], low[MAX_LANES];
  for (uint vector = first_vector; vector < end_vector; vector++) {
    for (uint i = 0; i < len; i++) high[i] = low[i] = 0;
    ulong line = part * part_len;
    for (; line + 8 <= end; line += 8) {
      global const REAL* entries = matrix + line * inner + first;
      REAL weights[8];
      UNROLL for (uint k = 0; k < 8; k++) weights[k] = x ? x[vector * outer + line + k] : 1;
      for (ulong i = 0; i < len; i++) {
        REAL sums = 0;
        UNROLL for (uint k = 0; k < 8; k++) sums += entries[k * inner + i] * weights[k];
        ACCUMULATE(REAL, high[i], low[i], sums);
      }
    }
    for (; line < end; line++) {
      const REAL weight = x ? x[vector * outer + line] : 1;
      for (ulong i = 0; i < len; i++) {
        ACCUMULATE(REAL, high[i], low[i], matrix[line * inner + first + i] * weight);
      }
    }
    for (uint i = 0; i < len; i++) STORE(false, part, vector, first + i, TOTAL(high[i], low[i]));
  }
}
