// Stands in front of the OpenCL library, and refuses the third launch of seven work-items.
#include <dlfcn.h>
#include <stddef.h>

#define OUT_OF_RESOURCES -5

int clEnqueueNDRangeKernel(void* queue, void* kernel, unsigned dimensions, size_t* offset,
                           size_t* global, size_t* local, unsigned count, void* after,
                           void* event) {
  static int launches;
  if (global[0] == 7 && ++launches == 3) return OUT_OF_RESOURCES;
  __typeof__(clEnqueueNDRangeKernel)* next =
      dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), "clEnqueueNDRangeKernel");
  return next(queue, kernel, dimensions, offset, global, local, count, after, event);
}
