// The two kernels of the pipeline `softmax` in example.toml.

// Subtracting the greatest score keeps exp from overflowing.
kernel void weigh(global const float* scores, global const float* greatest, float temperature,
                  global float* weights, ulong n, global uint* status) {
  const size_t i = get_global_id(0);
  if (i >= n) return;
  if (!isfinite(scores[i])) atomic_inc(status);
  weights[i] = exp((scores[i] - *greatest) / temperature);
}

kernel void divide(global float* weights, global const float* total, ulong n) {
  const size_t i = get_global_id(0);
  if (i < n) weights[i] /= *total;
}
