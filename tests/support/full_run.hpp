#pragma once

#include <chunkrun/core/host.hpp>

namespace chunkrun::test {

/// Whether CHUNKRUN_TEST_FULL asks for the long forms of the tests: every fault and not a sample,
/// every combination, and the largest grids.
inline bool is_full_run() {
  return environment_variable("CHUNKRUN_TEST_FULL").has_value();
}

}  // namespace chunkrun::test
