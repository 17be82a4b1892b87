#pragma once

namespace chunkrun::tool {

/// Makes the most of the process's limits. If one is tight, a driver that aborts for want of a
/// thread or of address space then ends in an error that names the limit. Call it before any thread
/// starts.
void work_within_process_limits();

}  // namespace chunkrun::tool
