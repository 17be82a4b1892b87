#pragma once

#include <chunkrun/core/opencl.hpp>
#include <functional>

namespace chunkrun::cl {

/// As launch(). Unless `follow` is null, it is given each command's event.
void launch_followed(cl_command_queue queue, cl_kernel kernel, Range groups, Range group_size,
                     std::int64_t layers, const std::function<void(Event)>& follow);

}  // namespace chunkrun::cl
