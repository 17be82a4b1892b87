#pragma once

#include "language/program.hpp"
#include "parsing/token_cursor.hpp"

namespace chunkrun {

inline constexpr std::array<std::string_view, 8> keywords{"param", "let",   "require", "init",
                                                          "then",  "field", "until",   "boundary"};

/// Adds expressions to a program's tree, by recursive descent. Names are resolved as they are met:
/// any that is not yet defined is a field. Its parts are in expression_parser.cpp for operators and
/// names, brackets.cpp for offsets, windows and tables, and calls.cpp for functions and totals.
class ExpressionParser : public TokenCursor {
 public:
  ExpressionParser(Program& program, const SourceText& source,
                   std::vector<std::string> varying_cell_sizes = {});

  /// It may be a window that no fold has taken yet.
  NodeId parse_expression();
  NodeId parse_value();
  /// One in which totals over the grid stand as params. They are added to `totals`.
  NodeId parse_with_totals(std::vector<Condition::Total>& totals, bool may_read_neighbours = false);
  /// Reads a `def` from its name on.
  void parse_function();

  const Token& take_name();
  /// The value of a param, a let or a predefined name.
  std::optional<NodeId> value_named(std::string_view name);
  std::optional<std::size_t> find_field(std::string_view name) const;
  std::optional<std::size_t> find_table(std::string_view name) const;
  /// Whether a `def` has taken it for a field.
  bool is_field_in_function(std::string_view name) const { return function_fields_.contains(name); }
  std::size_t field_named(const Token& name);
  void add_param(const Token& name, NodeId default_value, std::string help);

  /// Refuses any leaf but numbers, the stencil's own params and `allowed`.
  void require_only(const Token& start, NodeId value, std::string_view rule,
                    Op allowed = Op::literal) const;

  /// The comparisons among totals that have been parsed.
  std::map<NodeId, Condition::Comparison> comparisons;
  /// Whether an unknown name is refused, and not made a field.
  bool has_all_fields = false;
  /// Lets that can no longer be used, with the reason.
  std::map<std::string, std::string, std::less<>> outdated_lets;
  /// The lets that have been used within a `repeat`, each with its first use.
  std::map<std::pair<std::string, NodeId>, Token> lets_used;
  /// How many `repeat`s are open.
  std::int64_t repeat_depth = 0;

 private:
  /// A call of a `def` that is being written out.
  struct Call {
    std::size_t function;
    std::vector<NodeId> arguments;

    auto operator<=>(const Call&) const = default;
  };

  /// Offsets from `first` to `last`, ends included.
  struct OffsetRange {
    std::int64_t first;
    std::int64_t last;

    std::int64_t size() const { return last - first + 1; }
  };

  template <class Parse>
  NodeId nested(Parse parse_part);
  /// Refuses a tree that has grown too large, or that takes a window for one value.
  void check_new_nodes();
  void require_single(NodeId value) const;
  NodeId parse_binary(int least_precedence);
  NodeId parse_unary();
  NodeId parse_primary();
  std::int64_t parse_whole_number();
  NodeId parse_named_value();
  std::optional<NodeId> argument_named(std::string_view name) const;
  NodeId cell_size(const Token& name);
  NodeId hidden_field(const Token& name);
  void warn(const Token& token, std::string_view message);
  void check_comparison(const Token& symbol, bool is_chained, NodeId left, NodeId right);

  /// Reads the bracket after `value`, whose text began at `start`.
  NodeId parse_bracket(const Token& start, NodeId value);
  NodeId parse_shaped_window(NodeId value);
  /// One measure for all the axes, or one for each. `has_one` is a clause, for the refusal.
  std::vector<NodeId> parse_for_each_axis(std::string_view what, std::string_view has_one);
  NodeId parse_measure(std::string_view what);
  OffsetRange parse_offsets();
  std::int64_t parse_offset();
  NodeId parse_table_entry(const Token& name, std::size_t table);
  /// Empty unless the node is a range of at most `most` cells.
  std::optional<std::vector<NodeId>> cells_of_range(const Token& name, NodeId id,
                                                    std::int64_t most);

  NodeId parse_call();
  std::vector<NodeId> parse_arguments(const Token& name, std::optional<std::size_t> count);
  std::optional<std::size_t> find_own_function(std::string_view name) const;
  NodeId write_out(const Token& name, const Call& call);
  NodeId parse_fold(const Token& name, WindowForm form);
  NodeId fold_of_window(NodeId cells, WindowForm form, std::optional<NodeId> rank = {});
  NodeId parse_percentile(WindowForm form);
  NodeId parse_gaussian(bool skips_nans);
  NodeId parse_correlate();
  NodeId parse_random(const Token& name);
  NodeId parse_fact(const Token& name);
  void check_fold(const Token& name, NodeId only_argument);
  bool is_at_total() const;
  NodeId parse_total();
  NodeId parse_grid_total(const Token& name, TotalKind kind);
  /// In a condition or a record, `value` with each Op::total among the totals that stand as params.
  NodeId with_totals_as_params(const Token& name, NodeId value);
  NodeId total_as_param(const Token& name, TotalKind kind, NodeId value);

  Program& program_;
  Tree& tree_;
  std::vector<std::string> varying_cell_sizes_;
  std::vector<Condition::Total>* totals_ = nullptr;
  bool totals_may_read_neighbours_ = false;
  /// What with_totals_as_params() has made of each node, for these totals.
  std::map<NodeId, NodeId> as_params_;
  int depth_ = 0;
  std::int64_t fold_cells_ = 0;
  NodeId checked_nodes_;
  /// Where each Op::cells was last written.
  std::map<NodeId, std::pair<TokenCursor, Token>> window_mentions_;

  /// The program's own text, where the bodies of its functions are.
  std::optional<TokenCursor> functions_text_;
  std::vector<Call> calls_;
  /// What the calls in this statement came to, unless they drew random numbers.
  std::map<std::pair<Call, bool>, NodeId> results_;
  std::size_t written_out_tokens_ = 0;
  /// Whether a `def` is being tried on stand-ins for its arguments.
  bool is_trying_ = false;
  std::set<std::string, std::less<>> function_fields_;
};

}  // namespace chunkrun
