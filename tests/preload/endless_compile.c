// Makes a compile that never ends, so that a test of one need not depend on the machine's speed.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void hang(void) {
  close(creat("compiler-is-held", 0600));
  for (;;) pause();
}

#ifdef AT_LAUNCH
// PoCL finishes a kernel at its first launch, and then loads it from its cache.
void* dlopen(const char* file, int flags) {
  if (file != NULL && strstr(file, getenv("POCL_CACHE_DIR")) != NULL) hang();
  void* (*const next)(const char*, int) = dlsym(RTLD_NEXT, "dlopen");
  return next(file, flags);
}
#else
void clBuildProgram(void) {
  hang();
}
#endif
