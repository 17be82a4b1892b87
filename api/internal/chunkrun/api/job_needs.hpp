#pragma once

#include <chunkrun/api/job.hpp>

namespace chunkrun {

/// What the job asks of a device. It opens the inputs, to learn their types. Throws UsageError.
DeviceNeeds needs_of(const Job& job);

}  // namespace chunkrun
