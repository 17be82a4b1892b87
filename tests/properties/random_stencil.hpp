#pragma once

#include <string>
#include <vector>

/// Draws from the language's grammar, for a running property.
namespace chunkrun::test {

/// It assigns `u`, and reads `u` and `w`, which must be inputs. Its operations are all exact.
///
/// One that `composes` has functions, shifts, repeats, tables, totals, random numbers and windows
/// of every shape, and the record `r`.
std::string random_stencil(bool composes);

/// For all fields, and sometimes another for `u` or `w`.
std::vector<std::string> random_boundaries();

}  // namespace chunkrun::test
