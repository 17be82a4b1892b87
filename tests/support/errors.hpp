#pragma once

#include <chunkrun/core/error.hpp>
#include <string>

namespace chunkrun::test {

/// The message of the `Expected` that `work` throws. Other exceptions pass through.
template <class Expected = UsageError, class Work>
std::string message_of(Work work) {
  try {
    work();
  } catch (const Expected& error) {
    return error.what();
  }
  return "(nothing was thrown)";
}

}  // namespace chunkrun::test
