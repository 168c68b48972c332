// The sweep's jobs in CUB and Thrust, for the element type ELEMENT. Each type is compiled by
// itself, so that the builds run side by side. Results have the same types as the product's.
#include <cuda_fp16.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>
#include <thrust/sequence.h>

#include "../cuda.hpp"
#include "cases.hpp"

namespace {

using T = ELEMENT;
template <class Float, class Signed, class Unsigned> using OfClass =
    std::conditional_t<!std::is_integral_v<T>, Float,
                       std::conditional_t<std::is_signed_v<T>, Signed, Unsigned>>;
using Wide = std::conditional_t<(sizeof(T) < 4), OfClass<float, int32_t, uint32_t>, T>;
using Widest = OfClass<double, int64_t, uint64_t>;
template <class U> using Vector = thrust::device_vector<U>;

template <class U> Vector<U> uploaded(const SweepCase& c, int index) {
  const auto mapped = c.array<U>(index);
  return Vector<U>(mapped.begin, mapped.begin + mapped.len);
}

// Times a function of CUB, whose first two arguments are its temporary storage.
#define CUB(function, ...)                                    \
  Timed {                                                     \
    "cub", cub_seconds(c, [&](void* storage, size_t& bytes) { \
      return cub::function(storage, bytes, __VA_ARGS__);      \
    })                                                        \
  }

template <class S> struct Widen {
  __host__ __device__ S operator()(T value) const { return S(Wide(value)); }
};

// The values as `S`. CUB loads fastest through a plain pointer, so it gets one where it can.
template <class S> auto read_as(Vector<T>& values) {
  if constexpr (std::is_same_v<S, T>) {
    return raw(values);
  } else {
    return thrust::make_transform_iterator(raw(values), Widen<S>{});
  }
}

struct Latest {
  __host__ __device__ Wide operator()(Wide a, Wide b) const { return b > 0 ? b : a; }
};

template <class U> struct IsKept {
  __host__ __device__ bool operator()(U value) const {
    if constexpr (std::is_integral_v<U>) {
      return (value & 1) == 0;
    } else {
      return Wide(value) > 0;
    }
  }
};

Timed scan(const SweepCase& c, Vector<T>& in, int len) {
  if (c.option == "wide") {
    Vector<Widest> out(len);
    return CUB(DeviceScan::InclusiveSum, read_as<Widest>(in), raw(out), len);
  }
  Vector<Wide> results(len);
  const auto values = read_as<Wide>(in);
  Wide* out = raw(results);
  if (c.option == "exclusive") return CUB(DeviceScan::ExclusiveSum, values, out, len);
  if (c.option == "inclusive") return CUB(DeviceScan::InclusiveSum, values, out, len);
  if (c.option == "min") return CUB(DeviceScan::InclusiveScan, values, out, cuda::minimum<>{}, len);
  if (c.option == "max") return CUB(DeviceScan::InclusiveScan, values, out, cuda::maximum<>{}, len);
  if (c.option == "operator") return CUB(DeviceScan::InclusiveScan, values, out, Latest{}, len);
  // CUB takes a key for each value. Making them is not timed.
  const auto offsets = uploaded<uint64_t>(c, 1);
  Vector<uint32_t> keys(len);
  const auto places = thrust::make_counting_iterator<uint64_t>(0);
  thrust::upper_bound(offsets.begin(), offsets.end(), places, places + len, keys.begin());
  return CUB(DeviceScan::InclusiveSumByKey, raw(keys), values, out, len);
}

Timed reduce(const SweepCase& c, Vector<T>& in, int len) {
  Vector<T> extreme(1);
  Vector<Wide> sum(1);
  Vector<Widest> widest(1);
  Vector<int64_t> index(1);
  // CUB widens integers by itself.
  const auto terms = read_as<std::conditional_t<std::is_integral_v<T>, T, Wide>>(in);
  if (c.option == "sum") return CUB(DeviceReduce::Sum, terms, raw(sum), len);
  if (c.option == "wide") return CUB(DeviceReduce::Sum, read_as<Widest>(in), raw(widest), len);
  if (c.option == "min") return CUB(DeviceReduce::Min, raw(in), raw(extreme), len);
  if (c.option == "max") return CUB(DeviceReduce::Max, raw(in), raw(extreme), len);
  if (c.option == "argmin")
    return CUB(DeviceReduce::ArgMin, raw(in), raw(extreme), raw(index), len);
  return CUB(DeviceReduce::ArgMax, raw(in), raw(extreme), raw(index), len);
}

Timed selection(const SweepCase& c, Vector<T>& in, int len) {
  Vector<T> out(len);
  Vector<int> count(1);
  if (c.option == "flagged") {
    auto flags = uploaded<uint8_t>(c, 1);
    return CUB(DeviceSelect::Flagged, raw(in), raw(flags), raw(out), raw(count), len);
  }
  if (c.option == "keep_if")
    return CUB(DeviceSelect::If, raw(in), raw(out), raw(count), len, IsKept<T>{});
  if (c.option == "unique") return CUB(DeviceSelect::Unique, raw(in), raw(out), raw(count), len);
  Vector<uint64_t> lengths(len);
  return CUB(DeviceRunLengthEncode::Encode, raw(in), raw(out), raw(lengths), raw(count), len);
}

Timed sorting(const SweepCase& c, Vector<T>& in, int len) {
  Vector<T> out(len);
  if (c.option == "ascending") return CUB(DeviceRadixSort::SortKeys, raw(in), raw(out), len);
  if (c.option == "descending")
    return CUB(DeviceRadixSort::SortKeysDescending, raw(in), raw(out), len);
  // For an argsort, making the indices is not timed.
  Vector<uint32_t> values(len), moved(len);
  thrust::sequence(values.begin(), values.end());
  return CUB(DeviceRadixSort::SortPairs, raw(in), raw(out), raw(values), raw(moved), len);
}

Timed search(const SweepCase& c, Vector<T>& sorted, int len) {
  auto keys = uploaded<T>(c, 1);
  Vector<uint64_t> lower(len), upper(len);
  const T *first = raw(sorted), *last = first + sorted.size(), *wanted = raw(keys);
  const auto find = [&] {
    thrust::lower_bound(thrust::cuda::par_nosync, first, last, wanted, wanted + len, raw(lower));
    if (c.option == "lower") return;
    thrust::upper_bound(thrust::cuda::par_nosync, first, last, wanted, wanted + len, raw(upper));
  };
  return {"thrust", c.seconds(find, finish)};
}

}  // namespace

template <class U> Timed time_job(const SweepCase& c);

template <> Timed time_job<ELEMENT>(const SweepCase& c) {
  auto in = uploaded<T>(c, 0);
  if (c.job == "scan") return scan(c, in, c.len);
  if (c.job == "reduce") return reduce(c, in, c.len);
  if (c.job == "select") return selection(c, in, c.len);
  return c.job == "sort" ? sorting(c, in, c.len) : search(c, in, c.len);
}
