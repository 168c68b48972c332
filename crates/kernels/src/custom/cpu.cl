// A tile's fold and scan by a user's operator, for CPUs: a plain loop.

typedef uint TileMemory;

ACC fold_tile(global const VALUE* values, uint len, local TileMemory* memory) {
  VALUE total = values[0];
  for (uint k = 1; k < len; k++) total = cl_actors_expression(total, values[k]);
  return one_folded(total);
}

ACC scan_tile(global const VALUE* values, global VALUE* results, uint len, ACC before,
              bool inclusive, local TileMemory* memory) {
  VALUE through = combine(before, one_folded(values[0])).value;
  results[0] = inclusive ? through : before.value;
  for (uint k = 1; k < len; k++) {
    const VALUE after = cl_actors_expression(through, values[k]);
    results[k] = inclusive ? after : through;
    through = after;
  }
  return one_folded(through);
}
