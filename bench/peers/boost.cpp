// Boost.Compute, on the OpenCL device of the given name.
#define CL_TARGET_OPENCL_VERSION 120
#include <boost/compute.hpp>

#include "peer.hpp"

namespace compute = boost::compute;

template <class T> double scan(const Case& c, compute::command_queue& queue) {
  std::vector<T> values = random_values<T>(c.sizes[0]), sums(values.size());
  compute::vector<T> in(values.begin(), values.end(), queue), out(in.size(), queue.get_context());
  const double took =
      c.seconds([&] { compute::exclusive_scan(in.begin(), in.end(), out.begin(), queue); },
                [&] { queue.finish(); });
  compute::copy(out.begin(), out.end(), sums.begin(), queue);
  check_scan(values, sums);
  return took;
}

template <class T>
std::vector<T> to_host(const compute::vector<T>& vector, compute::command_queue& queue) {
  std::vector<T> copy(vector.size());
  compute::copy(vector.begin(), vector.end(), copy.begin(), queue);
  return copy;
}

template <class T> double sum(const Case& c, compute::command_queue& queue) {
  const std::vector<T> values = random_values<T>(c.sizes[0]);
  compute::vector<T> in(values.begin(), values.end(), queue), out(1, queue.get_context());
  const double took = c.seconds([&] { compute::reduce(in.begin(), in.end(), out.begin(), queue); },
                                [&] { queue.finish(); });
  check_sum(values, to_host(out, queue)[0]);
  return took;
}

double selection(const Case& c, compute::command_queue& queue) {
  const std::vector<uint32_t> values = random_values<uint32_t>(c.sizes[0]);
  compute::vector<uint32_t> in(values.begin(), values.end(), queue),
      out(in.size(), queue.get_context());
  size_t count = 0;
  const auto select = [&] {
    count = compute::copy_if(in.begin(), in.end(), out.begin(),
                             compute::lambda::_1 < uint32_t(KEPT_BELOW), queue) -
            out.begin();
  };
  const double took = c.seconds(select, [&] { queue.finish(); });
  check_selection(values, to_host(out, queue), count);
  return took;
}

// It sorts in place, so each call first restores the keys. The time of that is taken off.
double sort_keys(const Case& c, compute::command_queue& queue) {
  const std::vector<uint32_t> keys = random_keys(c.sizes[0]);
  compute::vector<uint32_t> in(keys.begin(), keys.end(), queue),
      out(in.size(), queue.get_context());
  const auto restore = [&] { compute::copy(in.begin(), in.end(), out.begin(), queue); };
  const auto finish = [&] { queue.finish(); };
  const double restoring = c.seconds(restore, finish);
  const double took =
      c.seconds([&] { restore(), compute::sort(out.begin(), out.end(), queue); }, finish);
  check_sort(keys, to_host(out, queue));
  return took - restoring;
}

int main(int count, char** words) {
  const Case c(count, words);
  const compute::device device = compute::system::find_device(c.device);
  compute::command_queue queue(compute::context(device), device);
  c.report([&](auto zero) {
    if (c.job == "reduce") return sum<decltype(zero)>(c, queue);
    if (c.job == "select") return selection(c, queue);
    if (c.job == "sort") return sort_keys(c, queue);
    return scan<decltype(zero)>(c, queue);
  });
}
