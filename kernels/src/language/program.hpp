#pragma once

#include <algorithm>
#include <array>
#include <chunkrun/kernels/stencil_setup.hpp>
#include <optional>
#include <set>
#include <string>

#include "language/lexer.hpp"
#include "language/window.hpp"

namespace chunkrun {

/// The language's limits. Each is far above what a stencil written by hand needs.
namespace limits {
inline constexpr std::size_t text_bytes = std::size_t{1} << 20;
inline constexpr std::size_t operations = 20'000;
inline constexpr int nesting = 200;
inline constexpr std::int64_t reach = 65'536;
inline constexpr std::int64_t step_reach = std::int64_t{1} << 20;
inline constexpr std::int64_t fold_cells = 4096;
inline constexpr std::int64_t all_fold_cells = 65'536;
inline constexpr std::size_t requirements = 128;
inline constexpr std::size_t fields = 32;
inline constexpr std::size_t params = 128;
inline constexpr std::size_t totals = 16;
inline constexpr std::size_t stages = 32;
inline constexpr std::size_t functions = 128;
/// Of the text that calls of a `def` stand for.
inline constexpr std::size_t written_out_tokens = 1'000'000;
inline constexpr std::size_t tables = 32;
inline constexpr std::size_t records = 32;
inline constexpr std::size_t repeats = 32;
inline constexpr std::size_t repeat_nesting = 4;
inline constexpr std::int64_t radius = 1000;
inline constexpr double sigma = 250;
/// In a step, as it is written.
inline constexpr std::size_t step_totals = 64;
/// These two count each turn of a `repeat`.
inline constexpr std::int64_t turns = 1'000'000;
inline constexpr std::int64_t meetings = 10'000;
/// A stage's large windows, their operands, and the values that it shares.
inline constexpr std::size_t planes = 256;
}  // namespace limits

struct Assignment {
  std::size_t field;
  NodeId value;
};

enum class TotalKind { sum, mean, min, max, count, changed, max_change };

/// In the order of TotalKind.
inline constexpr std::array<std::string_view, 7> total_names{"sum",   "mean",    "min",       "max",
                                                             "count", "changed", "max_change"};

/// The `value` of an Op::total.
struct TotalForm {
  TotalKind kind;
  /// It is taken as this stage starts.
  std::size_t stage;

  static TotalForm of(const Node& node) {
    return {static_cast<TotalKind>(node.value % 8), static_cast<std::size_t>(node.value / 8)};
  }
  std::int64_t packed() const {
    return static_cast<std::int64_t>(kind) + 8 * static_cast<std::int64_t>(stage);
  }
};

/// When to stop. In `holds`, the totals stand as params, counted from limits::params.
struct Condition {
  struct Total {
    TotalKind kind;
    NodeId value;  ///< Only in a record may it read neighbours.
  };

  /// A comparison as it was written, so that progress can say how near it is.
  struct Comparison {
    NodeId left;
    NodeId right;
    std::string left_text;
    std::string symbol;
  };
  /// A second `until`, which stops a run that cannot reach the first.
  struct Fallback {
    NodeId holds;
    std::string warning;
  };

  /// Where epsilon() stands among the params.
  static constexpr std::size_t epsilon_param = limits::params + limits::totals;

  std::vector<Total> totals;
  NodeId holds = 0;
  std::optional<Fallback> fallback;
  std::map<NodeId, Comparison> comparisons;
};

/// Assignments that are made all at once. A stage beside a brace may have none.
using Stage = std::vector<Assignment>;

inline bool assigns(const Stage& stage, std::size_t field) {
  return std::ranges::any_of(stage, [&](const Assignment& each) { return each.field == field; });
}

/// A parsed stencil. It knows nothing of grids or schedules.
struct Program {
  struct Field {
    std::string name;
    std::size_t first_mention;  ///< An offset into the text.
    std::optional<ElementType> stored;
    std::optional<std::string> units;
    std::optional<std::size_t> units_like;
    bool is_read = false;
  };
  struct Param {
    std::string name;
    NodeId default_value;
    std::string help;
  };
  /// In `condition`, each bound stands as a param, counted from limits::params.
  struct Requirement {
    NodeId condition;
    std::string message;
    std::vector<Condition::Total> bounds;
  };

  /// The stages from `first_stage` up to `end_stage`, made `count` times.
  struct Repeat {
    std::size_t first_stage;
    std::size_t end_stage;
    NodeId count;
    std::size_t mention;  ///< An offset into the text.
  };
  /// In `value`, each total stands as a param, counted from limits::params.
  struct Record {
    std::string name;
    NodeId value;
    std::vector<Condition::Total> totals;
  };

  struct Function {
    std::string name;
    std::vector<std::string> parameters;
    std::size_t body;  ///< A position among the text's tokens.
  };

  /// The names of fields, params or records.
  template <class Named>
  static std::vector<std::string> names_of(const std::vector<Named>& items) {
    std::vector<std::string> names;
    names.reserve(items.size());
    for (const Named& item : items) names.push_back(item.name);
    return names;
  }

  /// Throws UsageError unless `name` is among `names`, which are all that it has of that kind.
  void require_among(const std::vector<std::string>& names, std::string_view kind,
                     std::string_view name) const;

  /// Whether it is `cell_dx`, `cell_dy`, or in a volume `cell_dz`.
  bool is_cell_size(std::string_view name) const;

  SourceText source;
  bool is_volume = false;
  Tree tree;
  std::vector<Field> fields;
  std::vector<Param> params;
  /// What the names of params and lets stand for.
  std::map<std::string, NodeId, std::less<>> values;
  std::vector<Requirement> requirements;
  std::vector<Assignment> inits;  ///< Made one after another.
  std::vector<Stage> stages;
  std::vector<Repeat> repeats;  ///< In the order in which they open.
  std::vector<Record> records;
  std::vector<Function> functions;
  /// How many random numbers its text draws for each cell.
  std::int64_t draws = 0;
  /// Those of coordinate_names that it uses, and that are not fields.
  std::set<std::string, std::less<>> plain_coordinates;
  Boundaries boundaries;
  std::optional<Condition> condition;
  /// About text that is legal, but unlikely to be what its author meant.
  std::vector<std::string> warnings;
};

struct Rule;

/// A stencil's private parts, for this module and its tests.
struct Syntax {
  static const Program& of(const Stencil& stencil) { return *stencil.program_; }
  static const std::shared_ptr<const Program>& shared(const Stencil& stencil) {
    return stencil.program_;
  }
  /// The same stencil, with its settings and condition, but with other text.
  static Stencil with_text(Stencil stencil, std::string text);
  /// The value of each of the program's params.
  static std::vector<double> param_values(const Stencil& stencil) { return stencil.param_values(); }
  /// These two keep the latest few rules, so that a stencil that is used again is not lowered
  /// again.
  static std::shared_ptr<const Rule> step_rule(const Stencil& stencil,
                                               const StencilOptions& options);
  static std::shared_ptr<const Rule> init_rule(const Stencil& stencil, const Assignment& init,
                                               const StencilOptions& options);
  static bool is_set(const Stencil& stencil, std::string_view param) {
    return stencil.settings_.contains(param);
  }
};

}  // namespace chunkrun
