#pragma once

#include "rule/rule.hpp"

namespace chunkrun {

/// The rule as an operator, which picks its kernel when it meets a device.
BoundOperator make_operator(std::shared_ptr<const Rule> rule);

}  // namespace chunkrun
