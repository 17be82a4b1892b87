#pragma once

#include "mapping/map_request.hpp"

namespace chunkrun {

/// Returns the totals.
std::vector<std::uint64_t> perform_map(Store& store, const MapRequest& request);

}  // namespace chunkrun
