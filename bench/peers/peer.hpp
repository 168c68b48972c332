// What every peer's program shares. It is called as
//   PROGRAM DEVICE ROUNDS CALLS JOB TYPE SIZE...
// checks its own result, and prints the median seconds of a call. A wrong result exits with 3.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <random>
#include <string>
#include <type_traits>
#include <vector>

#include "clock.hpp"

inline void require_right(bool right) {
  if (!right) std::exit(3);
}

struct Case : Clock {
  std::string device, job, type;
  std::vector<size_t> sizes;

  Case(int count, char** words) {
    if (count < 7) fail("usage: DEVICE ROUNDS CALLS JOB TYPE SIZE...");
    device = words[1], rounds = std::stoi(words[2]), calls = std::stoi(words[3]);
    job = words[4], type = words[5];
    for (int i = 6; i < count; i++) sizes.push_back(std::stoull(words[i]));
  }

  // Calls `run` with a value of the case's type, and prints what it returns.
  template <class Run> void report(Run run) const {
    const double took = type == "u32"   ? run(uint32_t{})
                        : type == "u64" ? run(uint64_t{})
                        : type == "f32" ? run(float{})
                                        : run(double{});
    std::printf("%.9g\n", took);
  }
};

// Integers below 16, or floats in [0, 1).
template <class T> std::vector<T> random_values(size_t len) {
  std::vector<T> values(len);
  uint64_t state = std::random_device{}();
  for (T& value : values) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    value = std::is_integral_v<T> ? T(state >> 60) : T((state >> 11) * 0x1p-53);
  }
  return values;
}

// Peers sum floats in their own type, so each step is checked, to within the rounding of its sum.
template <class T> void check_scan(const std::vector<T>& values, const std::vector<T>& sums) {
  const double tolerance = std::is_integral_v<T> ? 0 : sizeof(T) == 4 ? 1e-3 : 1e-9;
  bool right = sums[0] == 0;
  for (size_t i = 1; i < sums.size(); i++) {
    right &=
        std::fabs(double(sums[i]) - double(sums[i - 1]) - values[i - 1]) <= tolerance * sums[i];
  }
  require_right(right);
}

// Floats again to within the rounding of a sum in their own type.
template <class T> void check_sum(const std::vector<T>& values, T sum) {
  const double exact = std::accumulate(values.begin(), values.end(), 0.0);
  require_right(std::fabs(sum - exact) <= (std::is_integral_v<T> ? 0 : 1e-3 * exact));
}

// A selection keeps the values below this, which are half of them.
constexpr uint32_t KEPT_BELOW = 8;

inline void check_selection(std::vector<uint32_t> values, std::vector<uint32_t> kept,
                            size_t count) {
  const auto is_dropped = [](uint32_t value) { return value >= KEPT_BELOW; };
  values.erase(std::remove_if(values.begin(), values.end(), is_dropped), values.end());
  kept.resize(count);
  require_right(kept == values);
}

inline std::vector<uint32_t> random_keys(size_t len) {
  std::vector<uint32_t> keys(len);
  std::generate(keys.begin(), keys.end(), std::mt19937(std::random_device{}()));
  return keys;
}

// In order, and with the keys' own sum.
inline void check_sort(const std::vector<uint32_t>& keys, const std::vector<uint32_t>& sorted) {
  require_right(std::is_sorted(sorted.begin(), sorted.end()) &&
                std::accumulate(keys.begin(), keys.end(), uint64_t(0)) ==
                    std::accumulate(sorted.begin(), sorted.end(), uint64_t(0)));
}

// A random matrix and vector. The sizes are the rows, the columns, and 1 if it is row-major.
struct Product {
  size_t rows, columns;
  bool by_rows;
  std::vector<float> matrix, x;

  explicit Product(const Case& c)
      : rows(c.sizes[0]),
        columns(c.sizes[1]),
        by_rows(c.sizes[2]),
        matrix(random_values<float>(rows * columns)),
        x(random_values<float>(columns)) {}

  // Checks some rows, loosely enough for a plain sum in single precision.
  void check(const std::vector<float>& y) const {
    for (size_t row = 0; row < rows; row += rows / 16 + 1) {
      double sum = 0;
      for (size_t k = 0; k < columns; k++)
        sum += double(matrix[by_rows ? row * columns + k : k * rows + row]) * x[k];
      require_right(std::fabs(y[row] - sum) <= 1e-2 * sum);
    }
  }
};
