// Stands in front of the OpenCL library. Builds wait until the file named in WAITS_FOR exists, and
// uploads and launches fail once the one in FAILS_WITH does, as they do on a GPU that has fallen
// off its bus.
#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

#define OUT_OF_RESOURCES -5

static void* real(const char* name) { return dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), name); }

int clBuildProgram(void* program, unsigned count, void* devices, void* options, void* notify,
                   void* data) {
  const char* gate = getenv("WAITS_FOR");
  while (gate && access(gate, F_OK) != 0) usleep(10000);
  __typeof__(clBuildProgram)* next = real("clBuildProgram");
  return next(program, count, devices, options, notify, data);
}

static int has_failed(void) {
  const char* mark = getenv("FAILS_WITH");
  return mark && access(mark, F_OK) == 0;
}

int clEnqueueNDRangeKernel(void* queue, void* kernel, unsigned rank, void* offset, void* global,
                           void* local, unsigned count, void* after, void* event) {
  if (has_failed()) return OUT_OF_RESOURCES;
  __typeof__(clEnqueueNDRangeKernel)* next = real("clEnqueueNDRangeKernel");
  return next(queue, kernel, rank, offset, global, local, count, after, event);
}

int clEnqueueWriteBuffer(void* queue, void* buffer, unsigned blocking, size_t offset, size_t size,
                         void* from, unsigned count, void* after, void* event) {
  if (has_failed()) return OUT_OF_RESOURCES;
  __typeof__(clEnqueueWriteBuffer)* next = real("clEnqueueWriteBuffer");
  return next(queue, buffer, blocking, offset, size, from, count, after, event);
}
