#pragma once

#include <cstdint>
#include <limits>
#include <string>

namespace chunkrun {

/// The latest value that a job has of one of its stencil's records.
struct RecordValue {
  std::string name;
  /// The steps that the slice had taken then, or 0 if there is no value yet.
  std::int64_t step = 0;
  double value = std::numeric_limits<double>::quiet_NaN();
  std::int64_t slice = 0;
};

}  // namespace chunkrun
