// The mean of each pixel and its eight neighbours. The edge is repeated.
kernel void blur(global const uchar* image, global uchar* blurred) {
  const int width = get_global_size(0), height = get_global_size(1);
  const int x = get_global_id(0), y = get_global_id(1);
  uint sum = 0;
  for (int row = y - 1; row <= y + 1; row++) {
    for (int column = x - 1; column <= x + 1; column++) {
      sum += image[clamp(row, 0, height - 1) * width + clamp(column, 0, width - 1)];
    }
  }
  blurred[y * width + x] = sum / 9;
}

kernel void histogram(global const uchar* image, global uint* counts) {
  atomic_inc(counts + image[get_global_id(0)]);
}
