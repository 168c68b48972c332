// Counts each value in its bin. A value outside [0, 1) fails the request.
kernel void count(global const float* values, global uint* bins, uint bin_count,
                  global uint* status) {
  const float value = values[get_global_id(0)];
  if (value >= 0 && value < 1) {
    atomic_inc(bins + min((uint)(value * bin_count), bin_count - 1));
  } else {
    atomic_inc(status);
  }
}
