#pragma once

#include <chunkrun/core/device.hpp>
#include <chunkrun/core/tile_pass.hpp>

namespace chunkrun {

/// Keeps CLBlast's calls clear of its own faults, and of those in `device`'s driver. The
/// result serves one queue, and must outlive what it enqueues there.
TileKernel guard_blas(const DeviceInfo& device, TileKernel blas_calls);

}  // namespace chunkrun
