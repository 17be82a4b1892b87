#pragma once

#include <cstdint>

namespace chunkrun {

/// A count, for the cost model's arithmetic.
constexpr double as_real(std::int64_t count) {
  return static_cast<double>(count);
}

}  // namespace chunkrun
