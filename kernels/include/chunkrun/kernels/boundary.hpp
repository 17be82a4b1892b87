#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace chunkrun {

/// What lies past an edge, shown for the left of `a b c d`.
enum class EdgeMode {
  nearest,   ///< `a a a`
  wrap,      ///< `b c d`
  reflect,   ///< `c b a`
  mirror,    ///< `d c b`
  constant,  ///< The edge's value.
  fixed,     ///< The cells that would look there keep their values. Others see `nearest`.
  odd,       ///< `-c -b -a`
};

struct Edge {
  EdgeMode mode = EdgeMode::nearest;
  double value = 0;
};

/// Past a corner, cells are as if planes were padded first, then rows, and columns last.
struct Boundary {
  Edge top;  ///< Above row 0.
  Edge bottom;
  Edge left;
  Edge right;
  Edge front;  ///< Before a volume's plane 0.
  Edge back;
  /// Whether its text named one of those two, so that it is refused for a 2D grid.
  bool is_for_volumes = false;

  std::array<Edge, 6> edges() const { return {top, bottom, left, right, front, back}; }

  /// Reads `wrap`, `z=odd,y=nearest,x=wrap` or `top=constant:100,bottom=fixed`. Throws UsageError.
  static Boundary parse(std::string_view text);

  /// Throws UsageError if one side wraps and the opposite one does not.
  void check() const;
};

/// The boundaries of a stencil's fields.
struct Boundaries {
  std::optional<Boundary> common;
  std::map<std::string, Boundary> by_field;

  Boundaries() = default;
  /// One for every field.
  Boundaries(const Boundary& all) : common(all) {}  // NOLINT(google-explicit-constructor)

  /// Reads `SPEC` or `FIELD/SPEC`. Throws UsageError, also if that one is already set.
  void add(std::string_view text);

  /// The field's own or the common one, or else what `defaults` gives it, or else `nearest`.
  Boundary of(const std::string& field, const Boundaries* defaults = nullptr) const;
};

}  // namespace chunkrun
