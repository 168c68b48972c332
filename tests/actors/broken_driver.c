// An OpenCL platform that fails when asked for its devices, as a half-installed driver does.
#include <string.h>

static int platform_info(void* platform, unsigned what, size_t room, char* text, size_t* size) {
  const char* answer = what == 0x901 ? "OpenCL 1.2" : what == 0x904 ? "cl_khr_icd" : "Broken";
  if (size) *size = strlen(answer) + 1;
  if (text) strncpy(text, answer, room);
  return 0;
}

static int device_ids(void) { return -6; }

static void* dispatch[256] = {0, platform_info, device_ids};
static void* platform = dispatch;

static int platform_ids(unsigned room, void** platforms, unsigned* count) {
  if (count) *count = 1;
  if (platforms) *platforms = &platform;
  return 0;
}

void* clGetExtensionFunctionAddress(const char* name) {
  if (strcmp(name, "clIcdGetPlatformIDsKHR") == 0) return platform_ids;
  return strcmp(name, "clGetPlatformInfo") == 0 ? platform_info : NULL;
}
