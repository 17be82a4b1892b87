#include <errno.h>

// The kernel's own ENOTSUPP, which has no name in user space.
int flock(int descriptor, int operation) {
  (void)descriptor;
  (void)operation;
  errno = 524;
  return -1;
}
