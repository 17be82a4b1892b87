#pragma once

#include "rule/rule.hpp"

namespace chunkrun {

/// As TileOperator::result_types(). An integer field has its own type only if no step can make it
/// NaN, which is shown by bounding every value on the way to it.
std::vector<ElementType> result_types_of(const Rule& rule, std::span<const ElementType> held);

}  // namespace chunkrun
