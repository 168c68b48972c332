// Six classic ways to multiply a row-major matrix by a vector, from the simplest on.

#define PARAMETERS                                                                             \
  global const float *matrix, global const float *x, global float *y, uint columns, uint rows, \
      local float *sums

// Every `step`-th term of a row's sum, from `first` on.
float terms(global const float* matrix, global const float* x, uint columns, size_t row, uint first,
            uint step) {
  float sum = 0;
  for (uint k = first; k < columns; k += step) sum += matrix[row * columns + k] * x[k];
  return sum;
}

kernel void item_per_row(PARAMETERS) {
  const size_t row = get_global_id(0);
  if (row < rows) y[row] = terms(matrix, x, columns, row, 0, 1);
}

kernel void item_strides_rows(PARAMETERS) {
  for (size_t row = get_global_id(0); row < rows; row += get_global_size(0)) {
    y[row] = terms(matrix, x, columns, row, 0, 1);
  }
}

// The others give a row to a work-group, whose neighbours read neighbouring elements. They differ
// in how they add up the work-items' sums.
#define SHARE_ROW                                                  \
  const uint id = get_local_id(0), size = get_local_size(0);       \
  sums[id] = terms(matrix, x, columns, get_group_id(0), id, size); \
  barrier(CLK_LOCAL_MEM_FENCE)

kernel void serial_sum(PARAMETERS) {
  SHARE_ROW;
  if (id > 0) return;
  float sum = 0;
  for (uint k = 0; k < size; k++) sum += sums[k];
  y[get_group_id(0)] = sum;
}

kernel void interleaved_tree(PARAMETERS) {
  SHARE_ROW;
  for (uint apart = 1; apart < size; apart *= 2) {
    const uint place = 2 * apart * id;
    if (place < size) sums[place] += sums[place + apart];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (id == 0) y[get_group_id(0)] = sums[0];
}

kernel void sequential_tree(PARAMETERS) {
  SHARE_ROW;
  for (uint apart = size / 2; apart > 0; apart /= 2) {
    if (id < apart) sums[id] += sums[id + apart];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (id == 0) y[get_group_id(0)] = sums[0];
}

// One warp finishes. Counting on its lanes to run in step, as the classic form does, is a race on
// today's cards; so this shuffles where NVIDIA is defined, and elsewhere keeps the barriers.
kernel void warp_finish(PARAMETERS) {
  SHARE_ROW;
  const uint lanes = min(size, 32u);
  float sum = 0;
  if (id < lanes) {
    for (uint k = id; k < size; k += lanes) sum += sums[k];
  }
#ifdef NVIDIA
  if (id >= lanes) return;
  for (uint apart = 16; apart > 0; apart /= 2) {
    float other;
    asm volatile("shfl.sync.down.b32 %0, %1, %2, 31, 0xffffffff;"
                 : "=f"(other)
                 : "f"(sum), "r"(apart));
    sum += other;
  }
#else
  for (uint apart = lanes / 2; apart > 0; apart /= 2) {
    if (id >= apart && id < 2 * apart) sums[id] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (id < apart) sum += sums[id + apart];
  }
#endif
  if (id == 0) y[get_group_id(0)] = sum;
}
