// Turns a matrix's columns into rows, a tile at a time. A tile has 2^width_bits columns and
// TILE_LEN elements, so that narrow and flat matrices fill it too.

// A gap after every 32 elements puts a column's elements in different banks.
#define padded(place) ((place) + (place) / 32)

GROUP_KERNEL void transpose(ARRAY(input), global void* turned, ulong rows, ulong columns,
                            ulong width_bits) {
  local ELEMENT tile[padded(TILE_LEN)];
  const uint width = 1u << width_bits, height = TILE_LEN >> width_bits,
             height_bits = popcount(height - 1);
  const ulong across = (columns + width - 1) >> width_bits;
  const ulong top = group_id() / across * height, left = group_id() % across * width;
  UNROLL_ON_PTX for (uint at = 0; at < TILE_LEN; at += GROUP_SIZE) {
    const uint k = at + item_id();
    const ulong row = top + (k >> width_bits), column = left + (k & (width - 1));
    if (row < rows && column < columns)
      tile[padded(k)] = start_of(ELEMENT, input)[row * columns + column];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  UNROLL_ON_PTX for (uint at = 0; at < TILE_LEN; at += GROUP_SIZE) {
    const uint down = (at + item_id()) & (height - 1), right = (at + item_id()) >> height_bits;
    if (top + down < rows && left + right < columns) {
      ((global ELEMENT*)turned)[(left + right) * rows + top + down] =
          tile[padded(down * width + right)];
    }
  }
}
