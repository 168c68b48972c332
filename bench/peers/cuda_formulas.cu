// The formulas that CUB can do in one call over iterators, on floats x and y from 0 to 1.
#include <thrust/iterator/transform_iterator.h>
#include <thrust/iterator/zip_iterator.h>

#include <cuda/std/tuple>

#include "cuda.hpp"
#include "peer.hpp"

using Pair = cuda::std::tuple<float, float>;

struct Times {
  __host__ __device__ float operator()(Pair p) const {
    return cuda::std::get<0>(p) * cuda::std::get<1>(p);
  }
};

struct IsHigh {
  __host__ __device__ bool operator()(float x) const { return x > 0.5f; }
};

struct MaskedProduct {
  __host__ __device__ float operator()(Pair p) const {
    const float product = Times()(p);
    return IsHigh()(cuda::std::get<0>(p)) ? product : 0;
  }
};

// The sum, the minimum, the maximum and the sum of squares.
struct Statistics {
  __host__ __device__ float4 operator()(float x) const { return {x, x, x, x * x}; }
  __host__ __device__ float4 operator()(float4 a, float4 b) const {
    return {a.x + b.x, fminf(a.y, b.y), fmaxf(a.z, b.z), a.w + b.w};
  }
};

double run(const Case& c) {
  const std::vector<float> xs = random_values<float>(c.sizes[0]),
                           ys = random_values<float>(c.sizes[0]);
  thrust::device_vector<float> x(xs), y(ys), out(xs.size());
  thrust::device_vector<long> count(1);
  const auto both = thrust::make_zip_iterator(raw(x), raw(y));
  const auto products = thrust::make_transform_iterator(both, Times());
  const double took = best_cub_seconds(c, [&](void* storage, size_t& bytes, auto len) {
    if (c.job == "masked-sum") {
      const auto terms = thrust::make_transform_iterator(both, MaskedProduct());
      return cub::DeviceReduce::Sum(storage, bytes, terms, raw(out), len);
    }
    if (c.job == "statistics") {
      return cub::DeviceReduce::TransformReduce(storage, bytes, raw(x), (float4*)raw(out), len,
                                                Statistics(), Statistics(), float4{0, 1, 0, 0});
    }
    if (c.job == "cumsum")
      return cub::DeviceScan::InclusiveSum(storage, bytes, products, raw(out), len);
    const auto flags = thrust::make_transform_iterator(raw(x), IsHigh());
    return cub::DeviceSelect::Flagged(storage, bytes, products, flags, raw(out), raw(count), len);
  });

  std::vector<float> terms;
  for (size_t i = 0; i < xs.size(); i++) {
    if (c.job == "statistics") {
      terms.push_back(xs[i]);
    } else if (c.job == "cumsum" || IsHigh()(xs[i])) {
      terms.push_back(xs[i] * ys[i]);
    }
  }
  if (c.job == "filter") {
    require_right(count[0] == long(terms.size()) &&
                  std::equal(terms.begin(), terms.end(), to_host(out).begin()));
  } else {
    check_sum<float>(terms, c.job == "cumsum" ? out.back() : out.front());
  }
  return took;
}

int main(int count, char** words) {
  const Case c(count, words);
  choose_card(c.device);
  std::printf("%.9g\n", run(c));
}
