// The grouped jobs in CUB; see cases.hpp. Results have the same types as the product's.
#include <thrust/extrema.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include "../cuda.hpp"
#include "cases.hpp"

#if __has_include(<cub/device/device_topk.cuh>)
#include <cub/device/device_topk.cuh>
#include <cuda/execution>
#define HAS_TOP_K 1
#endif

namespace {

template <class T> using Vector = thrust::device_vector<T>;

// From so many keys in a segment on, a loop of flat sorts is tried too.
constexpr size_t LONG_SEGMENT = 1'000'000;

template <class T> Vector<T> uploaded(const SweepCase& c, int index) {
  const auto mapped = c.array<T>(index);
  return Vector<T>(mapped.begin, mapped.begin + mapped.len);
}

#define CALL(function, ...) \
  [&](void* storage, size_t& bytes) { return cub::function(storage, bytes, __VA_ARGS__); }

// Times two calls in a row, which share their temporary storage.
template <class First, class Second> double both(const SweepCase& c, First first, Second second) {
  return cub_seconds(c, [&](void* storage, size_t& bytes) {
    size_t own = bytes;
    ok(first(storage, own));
    const cudaError_t error = second(storage, bytes);
    bytes = std::max(bytes, own);
    return error;
  });
}

// CUB is told how many bits the keys have, and finding that out is not timed.
template <class K> Timed sum_by(const SweepCase& c, int len) {
  auto keys = uploaded<K>(c, 0);
  auto values = uploaded<float>(c, 1);
  const auto ends = thrust::minmax_element(keys.begin(), keys.end());
  const K least = *ends.first, greatest = *ends.second;
  const int bits = least < 0 ? 8 * sizeof(K) : 64 - __builtin_clzll(greatest | 1);
  Vector<K> sorted(len), distinct(len);
  Vector<float> moved(len), sums(len);
  Vector<int> count(1);
  return {"cub", both(c,
                      CALL(DeviceRadixSort::SortPairs, raw(keys), raw(sorted), raw(values),
                           raw(moved), len, 0, bits),
                      CALL(DeviceReduce::ReduceByKey, raw(sorted), raw(distinct), raw(moved),
                           raw(sums), raw(count), cuda::std::plus<>{}, len))};
}

struct RowOf {
  int columns;
  __host__ __device__ int operator()(int place) const { return place / columns; }
};

template <class T> Timed of_segments(const SweepCase& c, Vector<T>& in, int len) {
  const auto mapped = c.array<uint64_t>(1);
  const std::vector<int> offsets(mapped.begin, mapped.begin + mapped.len);
  Vector<int> at(offsets);
  const int count = offsets.size() - 1;
  Vector<T> out(std::max(len, count));
  if (c.option == "segment_sum") {
    return {"cub", cub_seconds(c, CALL(DeviceSegmentedReduce::Sum, raw(in), raw(out), count,
                                       raw(at), raw(at) + 1))};
  }
  const double together = cub_seconds(c, CALL(DeviceSegmentedSort::StableSortKeys, raw(in),
                                              raw(out), len, count, raw(at), raw(at) + 1));
  if (c.other < LONG_SEGMENT) return {"cub", together};
  const double looped = cub_seconds(c, [&](void* storage, size_t& bytes) {
    if (!storage) return cub::DeviceRadixSort::SortKeys(storage, bytes, raw(in), raw(out), len);
    for (int k = 0; k < count; k++) {
      ok(cub::DeviceRadixSort::SortKeys(storage, bytes, raw(in) + offsets[k], raw(out) + offsets[k],
                                        offsets[k + 1] - offsets[k]));
    }
    return cudaSuccess;
  });
  return {"cub", std::min(together, looped)};
}

template <class T> Timed of_values(const SweepCase& c, int len) {
  auto in = uploaded<T>(c, 0);
  if (c.option.rfind("segment", 0) == 0) return of_segments(c, in, len);
  Vector<T> out(len);
  if (c.option == "scan_rows") {
    const auto rows =
        thrust::make_transform_iterator(thrust::counting_iterator<int>(0), RowOf{int(c.other)});
    return {"cub",
            cub_seconds(c, CALL(DeviceScan::InclusiveSumByKey, rows, raw(in), raw(out), len))};
  }
  if (c.option == "histogram") {
    Vector<unsigned> counts(c.other);
    return {"cub", cub_seconds(c, CALL(DeviceHistogram::HistogramEven, raw(in), raw(counts),
                                       int(c.other) + 1, T(-1), T(1), len))};
  }
#if HAS_TOP_K
  // These are unsorted and have no indices, which is less work than the product does.
  if (c.option == "top") {
    namespace execution = cuda::execution;
    const auto loosely = execution::require(execution::determinism::not_guaranteed,
                                            execution::output_ordering::unsorted);
    return {"cub", cub_seconds(c, CALL(DeviceTopK::MaxKeys, raw(in), raw(out), len, int(c.other),
                                       loosely))};
  }
#endif
  if (c.option != "top" && c.option != "median") return {};
  return {"cub", cub_seconds(c, CALL(DeviceRadixSort::SortKeys, raw(in), raw(out), len))};
}

}  // namespace

int main(int, char** words) {
  choose_card(words[1]);
  answer_cases(words[2], [&](const SweepCase& c) {
    if (c.option.rfind("matvec", 0) == 0) return Timed{};
    if (c.type == "i32") return sum_by<int32_t>(c, c.len);
    if (c.type == "i64") return sum_by<int64_t>(c, c.len);
    return c.type == "f32" ? of_values<float>(c, c.len) : of_values<double>(c, c.len);
  });
}
