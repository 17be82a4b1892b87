#pragma once

#include <chunkrun/core/device.hpp>
#include <chunkrun/core/tile_pass.hpp>

namespace chunkrun {

/// Wraps CLBlast's calls for `device`, so that the kernels they launch outlive their launches. The
/// result serves one queue, and must itself outlive them.
///
/// CLBlast releases a kernel as soon as it has enqueued it, as OpenCL allows. But if NVIDIA's
/// driver has put the launch off, it then frees the kernel and goes on to use it.
TileKernel keeping_kernels(const DeviceInfo& device, TileKernel blas_calls);

}  // namespace chunkrun
