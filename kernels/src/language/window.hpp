#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <optional>
#include <string>
#include <string_view>

#include "language/tree.hpp"

namespace chunkrun {

enum class Fold { sum, mean, min, max, median, var, std, mode, percentile, weighted };

/// What says which cells a window has. Its measures follow the expression among a node's operands.
/// A volume has no disks, and its measures along the line come last.
enum class WindowShape {
  range,     ///< The first and last offsets down, and then across.
  box,       ///< The radii down and across.
  disk,      ///< The radius.
  gaussian,  ///< The deviations down and across.
  table,     ///< None.
};

/// The `value` of an Op::cells or an Op::window. A percentile's last operand is its rank.
struct WindowForm {
  WindowShape shape = WindowShape::range;
  Fold fold = Fold::sum;
  bool skips_nans = false;
  std::size_t table = 0;

  static WindowForm of(const Node& node) {
    return {static_cast<WindowShape>(node.value & 15), static_cast<Fold>(node.value >> 4 & 15),
            (node.value >> 8 & 1) != 0, static_cast<std::size_t>(node.value >> 9)};
  }
  std::int64_t packed() const {
    return static_cast<std::int64_t>(shape) | static_cast<std::int64_t>(fold) << 4 |
           std::int64_t{skips_nans ? 1 : 0} << 8 | static_cast<std::int64_t>(table) << 9;
  }
};

/// In the order of Fold.
inline constexpr std::array<std::string_view, 9> fold_names{
    "sum", "mean", "min", "max", "median", "var", "std", "mode", "percentile"};

/// The fold of that name, such as `std` or `nanmean`.
inline std::optional<WindowForm> fold_named(std::string_view name) {
  const bool skips_nans = name.starts_with("nan");
  const auto* found = std::ranges::find(fold_names, name.substr(skips_nans ? 3 : 0));
  if (found == fold_names.end()) return std::nullopt;
  return WindowForm{.fold = static_cast<Fold>(found - fold_names.begin()),
                    .skips_nans = skips_nans};
}

inline bool sorts_cells(Fold fold) {
  return fold == Fold::median || fold == Fold::mode || fold == Fold::percentile;
}

/// One of a window's measures, once that is a literal.
inline double measure_of(const Tree& tree, const Node& window, std::size_t index) {
  return std::bit_cast<double>(tree[window.operands[1 + index]].value);
}

inline Box offsets_of_range(const Tree& tree, const Node& window) {
  const auto at = [&](std::size_t index) {
    return static_cast<std::int64_t>(measure_of(tree, window, index));
  };
  return {at(0), at(2), at(1) + 1, at(3) + 1};
}

/// The expression `count` steps away.
inline NodeId shifted(Tree& tree, NodeId value, Offset step, std::int64_t count = 1) {
  return tree.shift(value, count * step.dy, count * step.dx, count * step.dl);
}

/// The offsets from `first` to `last`, ends included.
struct OffsetBlock {
  Offset first;
  Offset last;

  std::int64_t cells() const {
    return (last.dy - first.dy + 1) * (last.dx - first.dx + 1) * (last.dl - first.dl + 1);
  }
  /// They are counted in C order.
  Offset at(std::int64_t index) const {
    const std::int64_t line = last.dl - first.dl + 1;
    const std::int64_t lines = last.dx - first.dx + 1;
    return {first.dy + index / line / lines, first.dx + index / line % lines,
            first.dl + index % line};
  }
  /// The expression at each of them.
  std::vector<NodeId> shifts_of(Tree& tree, NodeId value) const {
    std::vector<NodeId> shifts;
    for (std::int64_t i = 0; i < cells(); ++i) shifts.push_back(shifted(tree, value, at(i)));
    return shifts;
  }
};

inline OffsetBlock block_of_range(const Tree& tree, const Node& window, bool is_volume) {
  const auto at = [&](std::size_t index) {
    return index < 4 || is_volume ? static_cast<std::int64_t>(measure_of(tree, window, index)) : 0;
  };
  return {{at(0), at(2), at(4)}, {at(1), at(3), at(5)}};
}

/// A volume's window of up to this many cells is folded in C order. A larger one is folded an axis
/// at a time, which medians, percentiles and modes cannot be.
inline std::int64_t most_in_volume_fold(Fold fold) {
  if (fold == Fold::mode) return 27;
  return fold == Fold::median || fold == Fold::percentile ? 729 : 125;
}

/// A range of up to this many cells is written out, and its fold can then be fused.
inline constexpr std::int64_t most_written_out_cells = 81;

/// The same for a box or a disk, whose radius would otherwise have to be compiled in.
inline std::int64_t most_in_written_out_fold(Fold fold) {
  if (fold == Fold::percentile) return 0;
  return fold == Fold::median ? most_written_out_cells : fold == Fold::mode ? 9 : 25;
}

}  // namespace chunkrun
