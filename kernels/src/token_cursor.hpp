#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <chunkrun/core/text.hpp>

#include "lexer.hpp"

namespace chunkrun {

/// A place among the tokens of a text, which must outlive it. It never moves past the end.
class TokenCursor {
 public:
  explicit TokenCursor(const SourceText& source) : source_(source), tokens_(tokenise(source)) {}

  const Token& peek(std::size_t ahead = 0) const {
    return tokens_[std::min(at_ + ahead, tokens_.size() - 1)];
  }
  const Token& take() { return tokens_[std::min(at_++, tokens_.size() - 1)]; }
  std::size_t position() const { return at_; }
  void move_to(std::size_t position) { at_ = position; }

  bool is_at_end() const { return peek().kind == Token::Kind::text_end; }
  bool is_at_statement_end() const {
    return is_at_end() || peek().kind == Token::Kind::statement_end;
  }

  bool accept(std::string_view text) {
    if (peek().text != text) return false;
    take();
    return true;
  }

  void expect(std::string_view text) {
    if (!accept(text)) fail_expecting(quote(text));
  }

  [[noreturn]] void fail(const Token& token, std::string_view message) const {
    source_.fail(token.offset, message);
  }

  [[noreturn]] void fail_expecting(std::string_view wanted) const {
    fail(peek(),
         fmt::format("expected {}, but found {}.", wanted,
                     is_at_statement_end() ? "the end of the statement" : quote(peek().text)));
  }

 private:
  const SourceText& source_;
  std::vector<Token> tokens_;
  std::size_t at_ = 0;
};

}  // namespace chunkrun
