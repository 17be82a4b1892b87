/* Oclgrind's runtime is not thread-safe. Preloaded before it, this lets one thread in at a time. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>

static pthread_mutex_t turn = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

/* Each of these takes at most ten integers or pointers, so passing ten words on serves them all. */
#define WORDS                                                                                     \
  intptr_t a, intptr_t b, intptr_t c, intptr_t d, intptr_t e, intptr_t f, intptr_t g, intptr_t h, \
      intptr_t i, intptr_t j
#define IN_TURN(name)                                                      \
  intptr_t name(WORDS) {                                                   \
    intptr_t (*next)(WORDS) = (intptr_t(*)(WORDS))dlsym(RTLD_NEXT, #name); \
    pthread_mutex_lock(&turn);                                             \
    const intptr_t result = next(a, b, c, d, e, f, g, h, i, j);            \
    pthread_mutex_unlock(&turn);                                           \
    return result;                                                         \
  }

IN_TURN(clBuildProgram)
IN_TURN(clCreateBuffer)
IN_TURN(clCreateKernel)
IN_TURN(clEnqueueBarrierWithWaitList)
IN_TURN(clEnqueueFillBuffer)
IN_TURN(clEnqueueMapBuffer)
IN_TURN(clEnqueueMarkerWithWaitList)
IN_TURN(clEnqueueMigrateMemObjects)
IN_TURN(clEnqueueNDRangeKernel)
IN_TURN(clEnqueueReadBuffer)
IN_TURN(clEnqueueUnmapMemObject)
IN_TURN(clEnqueueWriteBuffer)
IN_TURN(clFinish)
IN_TURN(clFlush)
IN_TURN(clGetEventInfo)
IN_TURN(clReleaseEvent)
IN_TURN(clReleaseMemObject)
IN_TURN(clSetKernelArg)
