// CLBlast, on the OpenCL device of the given name.
#define CL_TARGET_OPENCL_VERSION 120
#include <clblast.h>

#include <boost/compute.hpp>

#include "peer.hpp"

namespace compute = boost::compute;

int main(int count, char** words) {
  const Case c(count, words);
  const compute::device device = compute::system::find_device(c.device);
  compute::command_queue queue(compute::context(device), device);

  const Product product(c);
  compute::vector<float> matrix(product.matrix.begin(), product.matrix.end(), queue);
  compute::vector<float> x(product.x.begin(), product.x.end(), queue), y(product.rows, 0, queue);
  const auto layout = product.by_rows ? clblast::Layout::kRowMajor : clblast::Layout::kColMajor;
  const auto multiply = [&] {
    const auto status = clblast::Gemv<float>(
        layout, clblast::Transpose::kNo, product.rows, product.columns, 1,
        matrix.get_buffer().get(), 0, product.by_rows ? product.columns : product.rows,
        x.get_buffer().get(), 0, 1, 0, y.get_buffer().get(), 0, 1, &queue.get());
    if (status != clblast::StatusCode::kSuccess)
      fail("CLBlast failed: " + std::to_string(int(status)));
  };
  const double took = c.seconds(multiply, [&] { queue.finish(); });
  std::vector<float> result(product.rows);
  compute::copy(y.begin(), y.end(), result.begin(), queue);
  product.check(result);
  std::printf("%.9g\n", took);
}
