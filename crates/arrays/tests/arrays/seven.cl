kernel void seven(global uint* y) { y[0] = 7; }
