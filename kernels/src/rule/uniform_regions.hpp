#pragma once

#include "rule/rule.hpp"

namespace chunkrun {

/// TileOperator::keeps_uniform, by taking one step of one cell on the host.
bool keeps_uniform(const Rule& rule, std::span<const std::uint64_t> bits, bool at_edge);

}  // namespace chunkrun
