#pragma once

#include "stepping/run_setup.hpp"
#include "tiers/host_tier.hpp"

/// What can be told before a run's first step about where nothing will happen.
namespace chunkrun {

/// Boxes round every cell that the first step may change, as far as uniform tiles show.
std::vector<Box> first_changes(const RunSetup& setup, HostTier& host);

/// Whether much of the written fields looks flat, by their uniform tiles and a few cells of others.
bool looks_still(const RunSetup& setup, HostTier& host);

}  // namespace chunkrun
