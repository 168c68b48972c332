// A 3 by 3 binomial filter, from four reads between pixels.
kernel void blur(read_only image2d_t from, sampler_t sampler, write_only image2d_t to) {
  const int2 at = (int2)(get_global_id(0), get_global_id(1));
  const float2 corner = convert_float2(at);
  float4 sum = 0;
  for (int i = 0; i < 4; i++) sum += read_imagef(from, sampler, corner + (float2)(i % 2, i / 2));
  write_imagef(to, at, sum / 4);
}

kernel void sample_at(read_only image2d_t from, sampler_t sampler, global const float2* places,
                      global float4* colours) {
  colours[get_global_id(0)] = read_imagef(from, sampler, places[get_global_id(0)]);
}

// Each pixel gets the one behind it.
kernel void behind(read_only image3d_t from, sampler_t sampler, global uint4* to) {
  const int4 at = (int4)(get_global_id(0), get_global_id(1), get_global_id(2), 0);
  to[(at.z * get_image_height(from) + at.y) * get_image_width(from) + at.x] =
      read_imageui(from, sampler, at + (int4)(0, 0, 1, 0));
}

kernel void dot_and_fail(write_only image2d_t to, uint fails, global uint* status) {
  write_imagei(to, (int2)(1, 0), (int4)(-1, 2, -3, 4));
  status[0] = fails;
}
