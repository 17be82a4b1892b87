#pragma once

#include <string>

#include "rule/rule.hpp"

namespace chunkrun {

/// opencl/prelude.cl and the definitions that it lists, for `width` cells side by side.
std::string prelude_source(const Rule& rule, const DeviceInfo& device, std::int64_t width);

}  // namespace chunkrun
