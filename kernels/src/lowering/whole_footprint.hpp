#pragma once

#include "rule/rule.hpp"

namespace chunkrun {

/// Completes the footprint of an analysed rule from its passes, if it has any, and tells it and its
/// parts which axes wrap.
void settle_footprint(Rule& rule);

}  // namespace chunkrun
