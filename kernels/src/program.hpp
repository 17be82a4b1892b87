#pragma once

#include <array>
#include <optional>
#include <string>

#include "lexer.hpp"
#include "tree.hpp"

namespace chunkrun {

/// The language's limits. Each is far above what a stencil written by hand needs.
namespace limits {
inline constexpr std::size_t text_bytes = std::size_t{1} << 20;
inline constexpr std::size_t operations = 20'000;
inline constexpr int nesting = 200;
inline constexpr std::int64_t reach = 65'536;
inline constexpr std::int64_t fold_cells = 4096;
inline constexpr std::size_t fields = 32;
inline constexpr std::size_t params = 128;
inline constexpr std::size_t totals = 16;
}  // namespace limits

struct Assignment {
  std::size_t field;
  NodeId value;
};

enum class TotalKind { sum, mean, min, max, count, changed, max_change };

/// In the order of TotalKind.
inline constexpr std::array<std::string_view, 7> total_names{"sum",   "mean",    "min",       "max",
                                                             "count", "changed", "max_change"};

/// When to stop. In `holds`, the totals stand as params that follow the program's own.
struct Condition {
  struct Total {
    TotalKind kind;
    NodeId value;  ///< An expression of one cell.
  };

  std::vector<Total> totals;
  NodeId holds = 0;
  NodeId first_node = 0;  ///< Earlier nodes are the stencil's.
  std::int64_t interval = 1;
};

/// A parsed stencil. It knows nothing of types, boundaries, grids or schedules.
struct Program {
  struct Field {
    std::string name;
    std::size_t first_mention;  ///< An offset into the text.
  };
  struct Param {
    std::string name;
    NodeId default_value;
  };
  struct Requirement {
    NodeId condition;
    std::string message;
  };

  SourceText source;
  Tree tree;
  std::vector<Field> fields;
  std::vector<Param> params;
  std::vector<std::string> let_names;
  std::vector<Requirement> requirements;
  std::vector<Assignment> inits;        ///< Made one after another.
  std::vector<Assignment> assignments;  ///< Made all at once.
  std::optional<Condition> condition;
};

/// Throws UsageError.
Program parse_program(SourceText source);

/// `program`, which has no condition, with the one in `source`. Throws UsageError.
Program parse_condition(Program program, const SourceText& source);

}  // namespace chunkrun
