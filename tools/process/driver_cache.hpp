#pragma once

namespace chunkrun::tool {

/// PoCL offers no device at all if it cannot write its cache, as under a read-only home folder.
/// This then points it at a private folder among the temporary files. Call it before any thread
/// starts.
void find_room_for_driver_cache();

}  // namespace chunkrun::tool
