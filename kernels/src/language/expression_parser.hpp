#pragma once

#include "language/program.hpp"
#include "language/token_cursor.hpp"

namespace chunkrun {

inline constexpr std::array<std::string_view, 8> keywords{"param", "let",   "require", "init",
                                                          "then",  "field", "until",   "boundary"};

/// Adds expressions to a program's tree, by recursive descent. Names are resolved as they are met:
/// any that is not yet defined is a field.
class ExpressionParser : public TokenCursor {
 public:
  ExpressionParser(Program& program, const SourceText& source,
                   std::vector<std::string> varying_cell_sizes = {});

  NodeId parse_expression();
  /// One in which totals over the grid may stand. They are added to `totals`.
  NodeId parse_with_totals(std::vector<Condition::Total>& totals);

  const Token& take_name();
  /// The value of a param, a let or a predefined name.
  std::optional<NodeId> value_named(std::string_view name);
  std::optional<std::size_t> find_field(std::string_view name) const;
  std::size_t field_named(const Token& name);
  void add_param(const Token& name, NodeId default_value, std::string help);

  /// The comparisons among totals that have been parsed.
  std::map<NodeId, Condition::Comparison> comparisons;
  /// Whether an unknown name is refused, and not made a field.
  bool has_all_fields = false;
  /// Lets that read a field which a stage has assigned since, with that field's name.
  std::map<std::string, std::string, std::less<>> outdated_lets;

 private:
  /// Offsets from `first` to `last`, ends included.
  struct OffsetRange {
    std::int64_t first;
    std::int64_t last;

    std::int64_t size() const { return last - first + 1; }
  };

  template <class Parse>
  NodeId nested(Parse parse_part);
  void check_size() const;
  NodeId parse_binary(int least_precedence);
  NodeId parse_unary();
  std::int64_t parse_whole_number();
  NodeId parse_named_value();
  std::vector<NodeId> parse_cells();
  NodeId cell_size(const Token& name);
  OffsetRange parse_offsets();
  std::int64_t parse_offset();
  bool is_at_window() const;
  bool is_at_total() const;
  NodeId parse_total();
  NodeId parse_call();
  NodeId parse_fact(const Token& name);
  void warn(const Token& token, std::string_view message);
  void check_comparison(const Token& symbol, bool is_chained, NodeId left, NodeId right);
  void check_fold(const Token& name, NodeId only_argument);

  Program& program_;
  Tree& tree_;
  std::vector<std::string> varying_cell_sizes_;
  std::vector<Condition::Total>* totals_ = nullptr;
  int depth_ = 0;
  std::int64_t fold_cells_ = 0;
};

}  // namespace chunkrun
