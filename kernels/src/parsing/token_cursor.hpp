#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <chunkrun/core/text.hpp>
#include <memory>

#include "language/hints.hpp"
#include "language/lexer.hpp"

namespace chunkrun {

/// A place among the tokens of a text, which must outlive it. It never moves past the end, and
/// is cheap to copy.
class TokenCursor {
 public:
  explicit TokenCursor(const SourceText& source)
      : source_(&source), tokens_(std::make_shared<const std::vector<Token>>(tokenise(source))) {}

  const Token& peek(std::size_t ahead = 0) const { return token_at(at_ + ahead); }
  const Token& take() { return token_at(at_++); }
  std::size_t position() const { return at_; }
  void move_to(std::size_t position) { at_ = position; }

  bool is_at_end() const { return peek().kind == Token::Kind::text_end; }
  bool is_at_statement_end() const {
    return is_at_end() || peek().kind == Token::Kind::statement_end || peek().text == "}";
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
    source_->fail(token.offset, message);
  }

  [[noreturn]] void fail_expecting(std::string_view wanted) const {
    // A word such as `not` has been taken for a field by the time that the next one is at fault.
    std::string hint = hint_for_word(peek().text);
    if (hint.empty() && at_ > 0) hint = hint_for_word(token_at(at_ - 1).text);
    fail(
        peek(),
        fmt::format("expected {}, but found {}.{}", wanted,
                    is_at_statement_end() ? "the end of the statement" : quote(peek().text), hint));
  }

  std::string remark(const Token& token, std::string_view message) const {
    return source_->remark(token.offset, message);
  }

  /// The source from the token at that position up to the next one to be taken.
  std::string_view text_since(std::size_t position) const {
    const std::size_t start = token_at(position).offset;
    return trimmed(std::string_view(source_->text).substr(start, peek().offset - start));
  }

 private:
  const Token& token_at(std::size_t position) const {
    return (*tokens_)[std::min(position, tokens_->size() - 1)];
  }

  const SourceText* source_;
  std::shared_ptr<const std::vector<Token>> tokens_;
  std::size_t at_ = 0;
};

}  // namespace chunkrun
