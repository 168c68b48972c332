// The sweep's cases for NVIDIA's libraries. cuda_jobs.cu has the jobs of CUB and Thrust.
#include <cuda_fp16.h>

#include "../cuda.hpp"
#include "cases.hpp"

template <class T> Timed time_job(const SweepCase& c);

template <class T, class Gemv> Timed matvec(const SweepCase& c, cublasHandle_t handle, Gemv gemv) {
  const auto entries = c.array<T>(0), factors = c.array<T>(1);
  thrust::device_vector<T> matrix(entries.begin, entries.begin + entries.len);
  thrust::device_vector<T> x(factors.begin, factors.begin + factors.len), y(c.len);
  // To cuBLAS, a row-major matrix is the transpose of a column-major one.
  const bool by_rows = c.option == "row-major";
  const int inner = by_rows ? c.other : c.len, outer = entries.len / inner;
  const T one = 1, zero = 0;
  const auto multiply = [&] {
    if (gemv(handle, by_rows ? CUBLAS_OP_T : CUBLAS_OP_N, inner, outer, &one, raw(matrix), inner,
             raw(x), 1, &zero, raw(y), 1)) {
      fail("cuBLAS failed");
    }
  };
  return {"cublas", c.seconds(multiply, finish)};
}

int main(int, char** words) {
  choose_card(words[1]);
  cublasHandle_t handle;
  if (cublasCreate(&handle)) fail("cuBLAS does not start");
  answer_cases(words[2], [&](const SweepCase& c) {
    if (c.job == "matvec" && c.type == "f32") return matvec<float>(c, handle, cublasSgemv);
    if (c.job == "matvec") return matvec<double>(c, handle, cublasDgemv);
    if (c.type == "bool" || c.type == "u8") return time_job<uint8_t>(c);
    if (c.type == "i8") return time_job<int8_t>(c);
    if (c.type == "u16") return time_job<uint16_t>(c);
    if (c.type == "i16") return time_job<int16_t>(c);
    if (c.type == "u32") return time_job<uint32_t>(c);
    if (c.type == "i32") return time_job<int32_t>(c);
    if (c.type == "u64") return time_job<uint64_t>(c);
    if (c.type == "i64") return time_job<int64_t>(c);
    if (c.type == "f16") return time_job<__half>(c);
    return c.type == "f32" ? time_job<float>(c) : time_job<double>(c);
  });
}
