#pragma once

#include "parsing/expression_parser.hpp"

namespace chunkrun {

/// Divides a program into stages and repeats, and tells the parser which lets have had their day.
/// A let that outlived its fields could mean its old value or a new one, so it is refused. A total
/// is one number, and keeps the value that it had where it was written.
class StageBuilder {
 public:
  StageBuilder(Program& program, ExpressionParser& parser) : program_(program), parser_(parser) {}

  void then();
  /// `start` is the first token of the count.
  void open_repeat(const Token& start, const Token& brace, NodeId count);
  void close_repeat(const Token& brace);
  void note_let(std::string_view name);
  /// At the end of the text.
  void finish() const;

 private:
  struct OpenRepeat {
    std::size_t index;
    Token brace;
    std::set<std::pair<std::string, NodeId>> own_lets;
    decltype(ExpressionParser::lets_used) lets_used_outside;
  };

  /// For each node, a field that it reads and that a stage from `first_stage` on assigns.
  std::vector<std::optional<std::size_t>> changed_fields(std::size_t first_stage) const;
  void start_stage();
  void require_assignment() const;

  Program& program_;
  ExpressionParser& parser_;
  std::vector<OpenRepeat> open_;
  bool follows_repeat_ = false;
};

}  // namespace chunkrun
