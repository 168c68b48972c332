// How the kernels of a matrix's columns share it out. It is cut into strips of rows. A work-item
// takes SPAN neighbouring columns of one strip, row by row, so a warp reads consecutive values.

// How many rows' loads a work-item has under way at once.
#define ROWS_AT_ONCE (SPAN > 1 ? 1 : PTX ? 16 : 8)

// The sizes are the rows, the columns, the rows of a strip, and the strips.
#define OPEN_STRIP                                                                          \
  const ulong rows = sizes.s0, columns = sizes.s1, strip_len = sizes.s2, strips = sizes.s3; \
  const ulong spans = (columns + SPAN - 1) / SPAN, strip = get_global_id(0) / spans;        \
  const ulong column = get_global_id(0) % spans * SPAN;                                     \
  const uint span = SPAN == 1 ? 1 : min(columns - column, (ulong)SPAN);                     \
  const ulong first_row = strip * strip_len, end_row = min(first_row + strip_len, rows);    \
  if (strip >= strips) return

// Runs a statement for each element of an array from one row up to another. It sees the `element`,
// its `place`, and the number `k` of its column among the work-item's own.
#define EACH_ELEMENT(type, array, from, to, statement)                                       \
  {                                                                                          \
    ulong row = from;                                                                        \
    for (; row + ROWS_AT_ONCE <= to; row += ROWS_AT_ONCE)                                    \
      SOME_ROWS(type, array, ROWS_AT_ONCE, statement)                                        \
    for (; ROWS_AT_ONCE > 4 && row + 4 <= to; row += 4) SOME_ROWS(type, array, 4, statement) \
    for (; ROWS_AT_ONCE > 1 && row < to; row++) SOME_ROWS(type, array, 1, statement)         \
  }

// All loads stand before the first statement, and under no condition, so that they overlap.
#define SOME_ROWS(type, array, count, statement)                       \
  for (uint k = 0; k < span; k++) {                                    \
    type elements[count];                                              \
    UNROLL for (uint ahead = 0; ahead < count; ahead++) {              \
      elements[ahead] = (array)[(row + ahead) * columns + column + k]; \
    }                                                                  \
    UNROLL for (uint ahead = 0; ahead < count; ahead++) {              \
      const type element = elements[ahead];                            \
      const ulong place = (row + ahead) * columns + column + k;        \
      statement;                                                       \
    }                                                                  \
  }
