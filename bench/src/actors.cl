// The kernels that measure what actors cost.

kernel void increment(global uint* counts) { counts[get_global_id(0)] += 1; }

kernel void matrix_product(global const float* a, global const float* b, global float* product) {
  const size_t order = get_global_size(0), column = get_global_id(0), row = get_global_id(1);
  float sum = 0;
  for (size_t k = 0; k < order; k++) sum += a[row * order + k] * b[k * order + column];
  product[row * order + column] = sum;
}
