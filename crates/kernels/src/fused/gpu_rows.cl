// Where a step's values lie among the rows of tile.cl.

#define STEP_VALUES WIDE(VALUE)

INLINE local STEP_VALUES* step_in_rows(local uint4* rows, uint step) {
  const uint at = place_of_step(step);
  local VALUE* vector = (local VALUE*)place_of(rows, at / VALUES_PER_VECTOR, VECTORS);
  return (local STEP_VALUES*)(vector + at % VALUES_PER_VECTOR);
}
