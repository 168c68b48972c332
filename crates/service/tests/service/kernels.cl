// Writes only the first `count` elements.
kernel void fill(global const float* x, uint count, global float* y, global float* scratch) {
  const size_t i = get_global_id(0);
  if (i < count) scratch[i] = x[i] + 1;
  if (i < count || scratch[i] != 0) y[i] = scratch[i];
}

// Adds each row's first element to the row, through local memory. A work-group is a row.
kernel void add_first(global float* table, local float* first) {
  global float* own = table + get_global_id(0) * get_global_size(1) + get_global_id(1);
  if (get_local_id(1) == 0) *first = *own;
  barrier(CLK_LOCAL_MEM_FENCE);
  *own += *first * FACTOR;
}

kernel void refuse_negative(global const float* x, global float* unused, global uint* status) {
  if (x[get_global_id(0)] < 0) *status = get_global_id(0) + 1;
}

kernel void spin(ulong rounds, volatile global ulong* count) {
  while (*count < rounds) ++*count;
}
