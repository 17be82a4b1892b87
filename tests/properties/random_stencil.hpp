#pragma once

#include <string>
#include <vector>

/// Draws from the language's grammar, for a running property.
namespace chunkrun::test {

/// It assigns `u`, and reads `u` and `w`, which must be inputs. Its operations are all exact.
///
/// One that `composes` has functions, shifts, repeats, tables, totals, random numbers and windows
/// of every shape, and the record `r`. One for a volume has three offsets, and only the windows
/// that a volume can have.
std::string random_stencil(bool composes, bool is_volume = false);

/// For all fields, and sometimes another for `u` or `w`.
std::vector<std::string> random_boundaries(bool is_volume = false);

}  // namespace chunkrun::test
