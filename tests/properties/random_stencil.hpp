#pragma once

#include <string>
#include <vector>

/// Draws from the language's grammar, for a running property.
namespace chunkrun::test {

/// It assigns `u`, and reads `u` and `w`, which must be inputs. Its operations are all exact.
std::string random_stencil();

/// For all fields, and sometimes another for `u` or `w`.
std::vector<std::string> random_boundaries();

}  // namespace chunkrun::test
