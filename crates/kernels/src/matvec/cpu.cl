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

// Stores so many `sums` from result `first` on. Plain ones go as vectors, and again one by one only
// if one of them is not finite.
#define STORE_ALL(is_dot, first, sums, count)                                                   \
  {                                                                                             \
    global REAL* to = y + (part * vectors + vector) * (is_dot ? outer : inner) + first;         \
    uint doubts = alpha == 0 || beta != 0;                                                      \
    for (ulong i = 0, plain = doubts ? 0 : count; i < plain; i++) {                             \
      to[i] = alpha * sums[i] + 0;                                                              \
      doubts |= !isfinite(alpha * sums[i]);                                                     \
    }                                                                                           \
    for (uint i = 0; doubts && i < count; i++) STORE(is_dot, part, vector, first + i, sums[i]); \
  }

// With a constant `width`, the compiler takes several lines at once.
__attribute__((always_inline)) void narrow_dots(REAL* sums, global const REAL* lines,
                                                global const REAL* x, uint count, uint width) {
  for (ulong line = 0; line < count; line++) {
    REAL sum = 0;
    for (uint i = 0; i < width; i++) sum += lines[line * width + i] * x[i];
    sums[line] = sum;
  }
}

#define NARROW_DOTS(width)                                            \
  case width:                                                         \
    narrow_dots(sums, matrix + first * inner, factors, count, width); \
    break

CHUNK_KERNEL void dot_any(PARAMETERS) {
  TAKE_VECTORS(true);
  const ulong blocks = (outer - 1) / lanes + 1, part = group / blocks,
              first = group % blocks * lanes;
  const ulong start = part * part_len, end = min(inner, start + part_len);
  const uint count = min(outer - first, (ulong)lanes);
  REAL sums[MAX_LANES];
  for (uint vector = first_vector; vector < end_vector; vector++) {
    global const REAL* factors = x + vector * inner;
    switch (min(inner, 16ul)) {
      NARROW_DOTS(1);
      NARROW_DOTS(2);
      NARROW_DOTS(3);
      NARROW_DOTS(4);
      case 16:
        for (uint line = 0; line < count; line++) {
          global const REAL* entries = matrix + (first + line) * inner;
          REAL high = 0, low = 0;
          for (ulong i = start; i < end; i += 512) {
            ACCUMULATE(REAL, high, low, short_dot(entries + i, factors + i, min(end - i, 512ul)));
          }
          sums[line] = TOTAL(high, low);
        }
        break;
      default:
        narrow_dots(sums, matrix + first * inner, factors, count, inner);
    }
    STORE_ALL(true, first, sums, count);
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
    for (ulong i = 0; i < len; i++) high[i] = TOTAL(high[i], low[i]);
    STORE_ALL(false, first, high, len);
  }
}
