// A string with fixed ends, by the leapfrog method. Work-item k moves point k + 1.

kernel void accelerate(float step, global const float* heights, global float* speeds) {
  const size_t i = get_global_id(0) + 1;
  speeds[i] += step * (heights[i - 1] - 2 * heights[i] + heights[i + 1]);
}

kernel void advance(float step, global const float* speeds, global float* heights) {
  const size_t i = get_global_id(0) + 1;
  heights[i] += step * speeds[i];
}
