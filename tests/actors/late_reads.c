// Stands in front of the OpenCL library. The bytes of a read reach the host only at a
// synchronisation point, which the specification allows: an event's status is not one.
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define EXECUTION_STATUS 0x11D3

int clRetainEvent(void* event);
int clGetEventInfo(void* event, unsigned what, size_t room, void* value, size_t* size);

typedef struct Read {
  void *event, *to;
  size_t size;
  struct Read* next;
  char bytes[];
} Read;

static Read* unseen;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void* real(const char* name) { return dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), name); }

int clEnqueueReadBuffer(void* queue, void* buffer, unsigned blocking, size_t offset, size_t size,
                        void* to, unsigned count, void* after, void** event) {
  __typeof__(clEnqueueReadBuffer)* next = real("clEnqueueReadBuffer");
  Read* read = malloc(sizeof(Read) + size);
  pthread_mutex_lock(&lock);
  *read = (Read){NULL, to, size, unseen};
  const int code =
      next(queue, buffer, blocking, offset, size, read->bytes, count, after, &read->event);
  if (code == 0) unseen = read;
  if (code == 0 && event) clRetainEvent(*event = read->event);
  pthread_mutex_unlock(&lock);
  return code;
}

int clWaitForEvents(unsigned count, void* events) {
  __typeof__(clWaitForEvents)* next = real("clWaitForEvents");
  const int code = next(count, events);
  pthread_mutex_lock(&lock);
  for (Read** link = &unseen; *link;) {
    int status;
    clGetEventInfo((*link)->event, EXECUTION_STATUS, sizeof status, &status, NULL);
    if (status == 0) memcpy((*link)->to, (*link)->bytes, (*link)->size);
    if (status == 0)
      *link = (*link)->next;
    else
      link = &(*link)->next;
  }
  pthread_mutex_unlock(&lock);
  return code;
}
