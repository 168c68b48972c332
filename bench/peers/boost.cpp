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

int main(int count, char** words) {
  const Case c(count, words);
  const compute::device device = compute::system::find_device(c.device);
  compute::command_queue queue(compute::context(device), device);
  c.report([&](auto zero) { return scan<decltype(zero)>(c, queue); });
}
