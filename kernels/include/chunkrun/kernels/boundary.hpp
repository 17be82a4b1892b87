#pragma once

#include <string_view>

namespace chunkrun {

/// What lies past an edge, shown for the left of `a b c d`.
enum class EdgeMode {
  nearest,   ///< `a a a`
  wrap,      ///< `b c d`
  reflect,   ///< `c b a`
  mirror,    ///< `d c b`
  constant,  ///< The edge's value.
  fixed,     ///< Nothing: the cells that would look there keep their values.
};

struct Edge {
  EdgeMode mode = EdgeMode::nearest;
  double value = 0;
};

/// Past a corner, cells are as if rows were padded first and columns second.
struct Boundary {
  Edge top;  ///< Above row 0.
  Edge bottom;
  Edge left;
  Edge right;

  /// Reads `wrap`, `y=nearest,x=wrap` or `top=constant:100,bottom=fixed`. Throws UsageError.
  static Boundary parse(std::string_view text);

  /// Throws UsageError if one side wraps and the opposite one does not.
  void check() const;
};

}  // namespace chunkrun
