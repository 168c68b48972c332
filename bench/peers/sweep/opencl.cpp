// The sweep's cases for Boost.Compute and CLBlast, as far as they have them.
#define CL_TARGET_OPENCL_VERSION 120
#include <clblast.h>

#include <boost/compute.hpp>

#include "cases.hpp"

namespace compute = boost::compute;

template <class T>
compute::vector<T> uploaded(const SweepCase& c, int index, compute::command_queue& queue) {
  const auto mapped = c.array<T>(index);
  return compute::vector<T>(mapped.begin, mapped.begin + mapped.len, queue);
}

template <class T> Timed matvec(const SweepCase& c, compute::command_queue& queue) {
  auto matrix = uploaded<T>(c, 0, queue), x = uploaded<T>(c, 1, queue);
  compute::vector<T> y(c.len, T(0), queue);
  const bool by_rows = c.option == "row-major";
  const auto multiply = [&] {
    const auto status = clblast::Gemv<T>(
        by_rows ? clblast::Layout::kRowMajor : clblast::Layout::kColMajor, clblast::Transpose::kNo,
        c.len, c.other, 1, matrix.get_buffer().get(), 0, by_rows ? c.other : c.len,
        x.get_buffer().get(), 0, 1, 0, y.get_buffer().get(), 0, 1, &queue.get());
    if (status != clblast::StatusCode::kSuccess) fail("CLBlast failed");
  };
  return {"clblast", c.seconds(multiply, [&] { queue.finish(); })};
}

template <class T> Timed time_job(const SweepCase& c, compute::command_queue& queue) {
  auto values = uploaded<T>(c, 0, queue);
  compute::vector<T> results(c.len, queue.get_context());
  const auto begin = values.begin(), end = values.end(), out = results.begin();
  const auto timed = [&](auto call) {
    return Timed{"boost.compute", c.seconds(call, [&] { queue.finish(); })};
  };
  if (c.option == "exclusive")
    return timed([&] { compute::exclusive_scan(begin, end, out, queue); });
  if (c.option == "inclusive")
    return timed([&] { compute::inclusive_scan(begin, end, out, queue); });
  if (c.option == "sum") return timed([&] { compute::reduce(begin, end, out, queue); });
  if (c.option == "argmin") return timed([&] { compute::min_element(begin, end, queue); });
  if (c.option == "argmax") return timed([&] { compute::max_element(begin, end, queue); });
  if (c.option == "unique") return timed([&] { compute::unique_copy(begin, end, out, queue); });
  if (c.option != "ascending") return {};
  // It sorts in place, so each call first restores the keys. The time of that is taken off.
  const auto restore = [&] { compute::copy(begin, end, out, queue); };
  Timed sort = timed([&] { restore(), compute::sort(out, results.end(), queue); });
  sort.seconds = std::max(sort.seconds - timed(restore).seconds, 1e-9);
  return sort;
}

int main(int, char** words) {
  const compute::device device = compute::system::find_device(words[1]);
  compute::command_queue queue(compute::context(device), device);
  answer_cases(words[2], [&](const SweepCase& c) {
    if (c.job == "matvec")
      return c.type == "f32" ? matvec<float>(c, queue) : matvec<double>(c, queue);
    if (c.type == "u32") return time_job<uint32_t>(c, queue);
    if (c.type == "i32") return time_job<int32_t>(c, queue);
    if (c.type == "u64") return time_job<uint64_t>(c, queue);
    if (c.type == "i64") return time_job<int64_t>(c, queue);
    if (c.type == "f32") return time_job<float>(c, queue);
    return c.type == "f64" ? time_job<double>(c, queue) : Timed{};
  });
}
