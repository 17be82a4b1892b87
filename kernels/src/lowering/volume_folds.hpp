#pragma once

#include "language/window.hpp"

/// A volume's large windows, written out one axis at a time. Neighbouring cells then share each
/// axis's results through scratch planes, wherever that is cheaper than computing them again.
namespace chunkrun {

/// Each axis's number, and a step along it. The line is first, since scratch has no cells past its
/// ends.
inline constexpr std::array<std::pair<std::size_t, Offset>, 3> axes_from_line{
    {{2, {.dl = 1}}, {1, {.dx = 1}}, {0, {.dy = 1}}}};

/// The window's sum, minimum, maximum or variance over `block`. Only a variance may skip NaNs.
NodeId fold_by_axes(Tree& tree, const Node& window, const OffsetBlock& block);

}  // namespace chunkrun
