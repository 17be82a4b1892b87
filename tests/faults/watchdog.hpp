#pragma once

#include <unistd.h>

namespace chunkrun::test {

/// A hang ends the tests, where it would otherwise hold them up for ever.
struct Watchdog {
  Watchdog() { alarm(300); }
  ~Watchdog() { alarm(0); }
};

}  // namespace chunkrun::test
