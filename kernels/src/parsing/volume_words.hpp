#pragma once

#include "language/lexer.hpp"

namespace chunkrun {

/// Whether the text has an offset, a `box` or a Gaussian of three numbers. That changes what
/// earlier words mean, so it is found before parsing. Throws UsageError.
bool has_three_axes(const SourceText& source);

}  // namespace chunkrun
