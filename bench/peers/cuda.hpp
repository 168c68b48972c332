// What the peers in CUDA share.
#pragma once

#include <cublas_v2.h>
#include <thrust/binary_search.h>
#include <thrust/device_vector.h>

#include <cub/cub.cuh>

#include "clock.hpp"

inline void ok(cudaError_t error) {
  if (error != cudaSuccess) fail(cudaGetErrorString(error));
}

inline void finish() { ok(cudaDeviceSynchronize()); }

template <class T> T* raw(thrust::device_vector<T>& vector) { return vector.data().get(); }

template <class T> std::vector<T> to_host(const thrust::device_vector<T>& vector) {
  std::vector<T> copy(vector.size());
  thrust::copy(vector.begin(), vector.end(), copy.begin());
  return copy;
}

// Times a CUB call, whose temporary storage is allocated once.
template <class Call> double cub_seconds(const Clock& c, Call call) {
  size_t bytes = 0;
  ok(call(nullptr, bytes));
  thrust::device_vector<char> storage(bytes);
  return c.seconds([&] { ok(call(raw(storage), bytes)); }, finish);
}

// CUB is tuned separately for 32-bit and 64-bit counts, so it gets the better of the two.
template <class Case, class Call> double best_cub_seconds(const Case& c, Call call) {
  const auto with = [&](auto len) {
    return cub_seconds(c, [&](void* storage, size_t& bytes) { return call(storage, bytes, len); });
  };
  return std::min(with(int(c.sizes[0])), with(c.sizes[0]));
}

inline void choose_card(const std::string& name) {
  int cards = 0;
  ok(cudaGetDeviceCount(&cards));
  for (int card = 0; card < cards; card++) {
    cudaDeviceProp properties;
    ok(cudaGetDeviceProperties(&properties, card));
    if (name == properties.name) return ok(cudaSetDevice(card));
  }
  fail("CUDA has no card named " + name);
}
