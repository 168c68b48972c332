// Stands in front of the OpenCL library, and makes its devices look like cards that we do not have.
// PRETEND lists the differences:
//   old, memoryless, imageless    the device has OpenCL 1.1, no memory, or no images
//   registers                     it is a GPU whose kernels run at most 64 work-items in a group
//   cramped                       it has 32 KiB of local memory
//   flushing                      it takes subnormal floats for zeros
//   geforce                       it is a GPU with slow doubles
//   aligned                       its driver is not PoCL, and wants lent memory aligned
//   rusticl, llvmpipe             its platform or the device itself has that name of Mesa's
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
  PLATFORM_NAME = 0x902,
  DEVICE_TYPE = 0x1000,
  IMAGE_SUPPORT = 0x1016,
  SINGLE_FP_CONFIG = 0x101b,
  GLOBAL_MEM_SIZE = 0x101f,
  LOCAL_MEM_SIZE = 0x1023,
  DEVICE_NAME = 0x102b,
  DEVICE_VERSION = 0x102f,
  CAPABILITY_MAJOR = 0x4000,
  CAPABILITY_MINOR = 0x4001,
  KERNEL_WORK_GROUP_SIZE = 0x11b0,
  INVALID_WORK_GROUP_SIZE = -54,
  GPU = 4,
  USE_HOST_PTR = 8,
  FP_DENORM = 1,
  GROUP_LIMIT = 64,
};

#define NEXT(name) ((__typeof__(name)*)dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), #name))

static int is(const char* word) { return strstr(getenv("PRETEND"), word) != NULL; }

static int answer(const char* text, char* value, size_t* size) {
  if (size) *size = strlen(text) + 1;
  if (value) strcpy(value, text);
  return 0;
}

int clGetPlatformInfo(void* platform, unsigned what, size_t room, char* value, size_t* size) {
  if (what == PLATFORM_NAME && is("rusticl")) return answer("rusticl", value, size);
  const int code = NEXT(clGetPlatformInfo)(platform, what, room, value, size);
  if (value && what == PLATFORM_NAME && is("aligned")) value[strlen(value) - 1] = '!';
  return code;
}

int clGetDeviceInfo(void* device, unsigned what, size_t room, void* value, size_t* size) {
  if (what == DEVICE_NAME && is("llvmpipe")) return answer("llvmpipe (LLVM 19)", value, size);
  const int code = NEXT(clGetDeviceInfo)(device, what, room, value, size);
  if (code != 0 || !value) return code;
  if (what == DEVICE_VERSION && is("old")) memcpy(value, "OpenCL 1.1", 10);
  if (what == GLOBAL_MEM_SIZE && is("memoryless")) *(uint64_t*)value = 0;
  if (what == LOCAL_MEM_SIZE && is("cramped")) *(uint64_t*)value = 32 << 10;
  if (what == IMAGE_SUPPORT && is("imageless")) *(uint32_t*)value = 0;
  if (what == SINGLE_FP_CONFIG && is("flushing")) *(uint64_t*)value &= ~FP_DENORM;
  if (what == DEVICE_TYPE && (is("registers") || is("geforce"))) *(uint64_t*)value = GPU;
  if (what == CAPABILITY_MAJOR && is("geforce")) *(uint32_t*)value = 8;
  if (what == CAPABILITY_MINOR && is("geforce")) *(uint32_t*)value = 6;
  return code;
}

int clBuildProgram(void* program, unsigned count, void* devices, char* options, void* notify,
                   void* data) {
  char all[4096];
  snprintf(all, sizeof all, "%s %s", options, is("flushing") ? "-cl-denorms-are-zero" : "");
  return NEXT(clBuildProgram)(program, count, devices, all, notify, data);
}

int clGetKernelWorkGroupInfo(void* kernel, void* device, unsigned what, size_t room, size_t* value,
                             size_t* size) {
  const int code = NEXT(clGetKernelWorkGroupInfo)(kernel, device, what, room, value, size);
  if (value && what == KERNEL_WORK_GROUP_SIZE && is("registers")) *value = GROUP_LIMIT;
  return code;
}

int clEnqueueNDRangeKernel(void* queue, void* kernel, unsigned dimensions, size_t* offset,
                           size_t* global, size_t* local, unsigned count, void* after,
                           void* event) {
  if (local && local[0] > GROUP_LIMIT && is("registers")) return INVALID_WORK_GROUP_SIZE;
  return NEXT(clEnqueueNDRangeKernel)(queue, kernel, dimensions, offset, global, local, count,
                                      after, event);
}

void* clCreateBuffer(void* context, uint64_t flags, size_t size, void* memory, int* code) {
  if (flags & USE_HOST_PTR && is("aligned") && ((uintptr_t)memory | size) % 64) abort();
  return NEXT(clCreateBuffer)(context, flags, size, memory, code);
}
