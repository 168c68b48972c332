// NVIDIA's own libraries, on the card of the given name.
#include <thrust/device_vector.h>

#include <cub/cub.cuh>

#include "peer.hpp"

void ok(cudaError_t error) {
  if (error != cudaSuccess) fail(cudaGetErrorString(error));
}

void finish() { ok(cudaDeviceSynchronize()); }

template <class T> T* raw(thrust::device_vector<T>& vector) { return vector.data().get(); }

template <class T> std::vector<T> to_host(const thrust::device_vector<T>& vector) {
  std::vector<T> copy(vector.size());
  thrust::copy(vector.begin(), vector.end(), copy.begin());
  return copy;
}

// Times a CUB call, whose temporary storage is allocated once.
template <class Call> double cub_seconds(const Case& c, Call call) {
  size_t bytes = 0;
  ok(call(nullptr, bytes));
  thrust::device_vector<char> storage(bytes);
  return c.seconds([&] { ok(call(raw(storage), bytes)); }, finish);
}

template <class T> double scan(const Case& c) {
  const std::vector<T> values = random_values<T>(c.sizes[0]);
  thrust::device_vector<T> in(values), out(values.size());
  // CUB is tuned separately for 32-bit and 64-bit counts, so it gets the better of the two.
  const auto with = [&](auto len) {
    const double took = cub_seconds(c, [&](void* storage, size_t& bytes) {
      return cub::DeviceScan::ExclusiveSum(storage, bytes, raw(in), raw(out), len);
    });
    return took;
  };
  const double took = std::min(with(int(values.size())), with(values.size()));
  check_scan(values, to_host(out));
  return took;
}

void choose_card(const std::string& name) {
  int cards = 0;
  ok(cudaGetDeviceCount(&cards));
  for (int card = 0; card < cards; card++) {
    cudaDeviceProp properties;
    ok(cudaGetDeviceProperties(&properties, card));
    if (name == properties.name) return ok(cudaSetDevice(card));
  }
  fail("CUDA has no card named " + name);
}

int main(int count, char** words) {
  const Case c(count, words);
  choose_card(c.device);
  c.report([&](auto zero) { return scan<decltype(zero)>(c); });
}
