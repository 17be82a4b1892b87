#pragma once

#include <functional>
#include <string>

#include "rule/rule.hpp"

namespace chunkrun {

/// The stencil's arithmetic in OpenCL, to follow prelude_source(): a function `update<stage>` for
/// each stage, and any taps. With `tallies`, opencl/tally_prelude.cl and
/// `tally` follow. None of the user's text appears in it.
std::string update_source(const Rule& rule, bool tallies);

using NameRead = std::function<std::string(const Read&)>;

/// A line for each node, which defines `v<node>`. The tree is the rule's, or one that extends it.
std::string statements(const Rule& rule, const Tree& tree, const std::vector<NodeId>& nodes,
                       const NameRead& name_read);

/// `value` in the rule's compute type.
std::string real_literal(const Rule& rule, double value);

}  // namespace chunkrun
