#pragma once

#include <string>

#include "language/tree.hpp"

namespace chunkrun {

/// OpenCL statements that define `v<id>` as the median or Op::ranked at that node, from its
/// operands' variables.
std::string median_statements(const Tree& tree, NodeId id);

}  // namespace chunkrun
