// Turns a picture about its centre. The sampler interpolates, and gives black outside.
kernel void turn(read_only image2d_t from, float angle, sampler_t sampler,
                 write_only image2d_t to) {
  const int2 at = (int2)(get_global_id(0), get_global_id(1));
  const float2 centre = convert_float2(get_image_dim(from)) / 2;
  const float2 arm = convert_float2(at) + 0.5f - centre;
  const float2 source = centre + cos(angle) * arm + sin(angle) * (float2)(arm.y, -arm.x);
  write_imagef(to, at, read_imagef(from, sampler, source));
}
