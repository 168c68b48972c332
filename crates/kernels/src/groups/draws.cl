// The places of a sample, which are the same on every run.

ulong mixed(ulong x) {
  x = (x ^ x >> 32) * 0xd6e8feb86659fd93ul;
  x = (x ^ x >> 32) * 0xd6e8feb86659fd93ul;
  return x ^ x >> 32;
}

// Any of `len` places, which depends only on the number `draw`.
ulong drawn_place(ulong draw, ulong len) { return mul_hi(mixed(draw + 1), len); }
