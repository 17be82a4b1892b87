#include "dataset/file_editor.hpp"

#include <algorithm>
#include <chunkrun/core/host_limits.hpp>

namespace chunkrun {

std::int64_t threads_within(const EditLimits& limits, std::int64_t unit_bytes) {
  // Each has the unit, the new cells, and the same in another type or encoding.
  constexpr std::int64_t copies = 8;
  return std::clamp<std::int64_t>(limits.memory / copies / unit_bytes, 1, host_core_count());
}

}  // namespace chunkrun
