// One work-item, which is enough for a short vector: divides it by its largest entry, and reports
// that entry.
kernel void normalise(global float* x, uint len, global float* largest) {
  for (uint i = 0; i < len; i++) {
    if (fabs(x[i]) > fabs(*largest)) *largest = x[i];
  }
  for (uint i = 0; i < len; i++) x[i] /= *largest;
}
