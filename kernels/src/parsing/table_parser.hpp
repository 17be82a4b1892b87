#pragma once

#include "parsing/expression_parser.hpp"

namespace chunkrun {

/// Reads `[1, 2]` or `[[1, 2], [3, 4]]`, or in a volume three axes. An entry may be any expression
/// of numbers.
Stencil::Table parse_table_values(ExpressionParser& parser, Tree& tree, const Token& name,
                                  bool is_volume);

}  // namespace chunkrun
