// A user's operator, in place of blocks/operator.cl. It has no identity, so a fold carries a flag
// that says whether it holds anything yet, and the expression sees only elements that exist.
//
// The host defines ROW_LEN; and HAS_START, with the start's START_BYTES.

#define VALUE cl_actors_in
#define TILE_LEN (GROUP_SIZE * ROW_LEN)

typedef struct {
  VALUE value;
  uint exists;
} Folded;

#define ACC Folded
#define IDENTITY nothing_folded()

constant union {
  uchar bytes[sizeof(VALUE)];
  VALUE value;
} START = {{START_BYTES}};

ACC nothing_folded(void) { return (Folded){START.value, false}; }
ACC start_folded(void) { return (Folded){START.value, HAS_START}; }
ACC one_folded(VALUE x) { return (Folded){x, true}; }

ACC combine(ACC a, ACC b) {
  if (!a.exists) return b;
  if (b.exists) a.value = cl_actors_expression(a.value, b.value);
  return a;
}
