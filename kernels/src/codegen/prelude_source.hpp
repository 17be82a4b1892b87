#pragma once

#include <string>

#include "rule/rule.hpp"

namespace chunkrun {

/// opencl/vectors.cl and the definitions that it lists, for `width` cells side by side.
std::string vectors_source(const StencilOptions& options, const DeviceInfo& device,
                           std::int64_t width);

/// That, and then the same for opencl/prelude.cl.
std::string prelude_source(const Rule& rule, const DeviceInfo& device, Shape grid,
                           std::int64_t width);

}  // namespace chunkrun
