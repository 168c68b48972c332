// NVIDIA's own libraries, on the card of the given name.
#include "cuda.hpp"
#include "peer.hpp"

template <class T> double scan(const Case& c) {
  const std::vector<T> values = random_values<T>(c.sizes[0]);
  thrust::device_vector<T> in(values), out(values.size());
  const double took = best_cub_seconds(c, [&](void* storage, size_t& bytes, auto len) {
    return cub::DeviceScan::ExclusiveSum(storage, bytes, raw(in), raw(out), len);
  });
  check_scan(values, to_host(out));
  return took;
}

// The sizes are the length, and the mean length of a segment. CUB takes a key for each value.
double segments(const Case& c) {
  const std::vector<uint32_t> values = random_values<uint32_t>(c.sizes[0]);
  std::vector<uint32_t> keys;
  std::mt19937 generator(std::random_device{}());
  for (uint32_t key = 0; keys.size() < values.size(); key++)
    keys.insert(keys.end(), generator() % (2 * c.sizes[1] + 1), key);
  thrust::device_vector<uint32_t> by(keys), in(values), out(values.size());
  const double took = cub_seconds(c, [&](void* storage, size_t& bytes) {
    return cub::DeviceScan::ExclusiveSumByKey(storage, bytes, raw(by), raw(in), raw(out),
                                              int(values.size()));
  });
  const std::vector<uint32_t> sums = to_host(out);
  for (size_t i = 1; i < sums.size(); i++)
    require_right(sums[i] == (keys[i] == keys[i - 1] ? sums[i - 1] + values[i - 1] : 0));
  return took;
}

template <class T> double sum(const Case& c) {
  const std::vector<T> values = random_values<T>(c.sizes[0]);
  thrust::device_vector<T> in(values), out(1);
  const double took = best_cub_seconds(c, [&](void* storage, size_t& bytes, auto len) {
    return cub::DeviceReduce::Sum(storage, bytes, raw(in), raw(out), len);
  });
  check_sum(values, to_host(out)[0]);
  return took;
}

struct IsKept {
  __host__ __device__ bool operator()(uint32_t value) const { return value < KEPT_BELOW; }
};

double selection(const Case& c) {
  const std::vector<uint32_t> values = random_values<uint32_t>(c.sizes[0]);
  thrust::device_vector<uint32_t> in(values), out(values.size());
  thrust::device_vector<int> count(1);
  const double took = cub_seconds(c, [&](void* storage, size_t& bytes) {
    return cub::DeviceSelect::If(storage, bytes, raw(in), raw(out), raw(count), int(values.size()),
                                 IsKept{});
  });
  check_selection(values, to_host(out), to_host(count)[0]);
  return took;
}

double sort_keys(const Case& c) {
  const std::vector<uint32_t> keys = random_keys(c.sizes[0]);
  thrust::device_vector<uint32_t> in(keys), out(keys.size());
  const double took = best_cub_seconds(c, [&](void* storage, size_t& bytes, auto len) {
    return cub::DeviceRadixSort::SortKeys(storage, bytes, raw(in), raw(out), len);
  });
  check_sort(keys, to_host(out));
  return took;
}

// Each key has a copy of itself as its value.
double sort_pairs(const Case& c) {
  const std::vector<uint32_t> keys = random_keys(c.sizes[0]);
  thrust::device_vector<uint32_t> in(keys), values(keys), out(keys.size()), moved(keys.size());
  const double took = best_cub_seconds(c, [&](void* storage, size_t& bytes, auto len) {
    return cub::DeviceRadixSort::SortPairs(storage, bytes, raw(in), raw(out), raw(values),
                                           raw(moved), len);
  });
  check_sort(keys, to_host(moved));
  return took;
}

double matvec(const Case& c) {
  const Product product(c);
  thrust::device_vector<float> matrix(product.matrix), x(product.x), y(product.rows);
  cublasHandle_t handle;
  if (cublasCreate(&handle)) fail("cuBLAS does not start");
  // To cuBLAS, a row-major matrix is the transpose of a column-major one.
  const int inner = product.by_rows ? product.columns : product.rows, outer = matrix.size() / inner;
  const float one = 1, zero = 0;
  const auto multiply = [&] {
    if (cublasSgemv(handle, product.by_rows ? CUBLAS_OP_T : CUBLAS_OP_N, inner, outer, &one,
                    raw(matrix), inner, raw(x), 1, &zero, raw(y), 1)) {
      fail("cuBLAS failed");
    }
  };
  const double took = c.seconds(multiply, finish);
  product.check(to_host(y));
  return took;
}

// The sizes are the array's length, a power of two, and the number of keys. Thrust writes 32-bit
// bounds, which is half of what the product writes.
double search(const Case& c) {
  std::mt19937 generator(std::random_device{}());
  std::vector<uint32_t> values(c.sizes[0]), keys(c.sizes[1]);
  const uint32_t share = (uint64_t(1) << 32) / values.size();
  for (size_t i = 0; i < values.size(); i++) values[i] = i * share + (generator() & (share - 1));
  for (uint32_t& key : keys) key = generator();
  thrust::device_vector<uint32_t> sorted(values), wanted(keys), bounds(keys.size());
  const auto find = [&] {
    thrust::lower_bound(thrust::cuda::par_nosync, raw(sorted), raw(sorted) + values.size(),
                        raw(wanted), raw(wanted) + keys.size(), raw(bounds));
  };
  const double took = c.seconds(find, finish);
  const std::vector<uint32_t> found = to_host(bounds);
  for (size_t i = 0; i < keys.size(); i += 1009) {
    require_right(found[i] ==
                  std::lower_bound(values.begin(), values.end(), keys[i]) - values.begin());
  }
  return took;
}

int main(int count, char** words) {
  const Case c(count, words);
  choose_card(c.device);
  c.report([&](auto zero) {
    if (c.job == "segments") return segments(c);
    if (c.job == "matvec") return matvec(c);
    if (c.job == "search") return search(c);
    if (c.job == "reduce") return sum<decltype(zero)>(c);
    if (c.job == "select") return selection(c);
    if (c.job == "sort") return sort_keys(c);
    if (c.job == "pairs") return sort_pairs(c);
    return scan<decltype(zero)>(c);
  });
}
