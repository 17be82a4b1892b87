#include "language/lexer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <functional>

#include "language/hints.hpp"

namespace chunkrun {
namespace {

bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

bool is_name_character(char c) {
  return is_digit(c) || is_identifier({&c, 1});
}

bool continues_character(char c) {
  return (static_cast<unsigned char>(c) & 0xC0) == 0x80;
}

// A line ends with LF, CR LF or CR.
std::size_t line_number(const std::string& text, std::size_t offset) {
  std::size_t number = 1;
  for (std::size_t i = 0; i < offset; ++i)
    number += text[i] == '\n' || (text[i] == '\r' && text[i + 1] != '\n') ? 1 : 0;
  return number;
}

class Lexer {
 public:
  explicit Lexer(const SourceText& source) : source_(source), text_(source.text) {
    if (text_.starts_with(byte_order_mark)) at_ = byte_order_mark.size();
  }

  std::vector<Token> run() {
    while (at_ < text_.size()) scan();
    if (!open_brackets_.empty())
      source_.fail(open_brackets_.back(), "this bracket is never closed.");
    tokens_.push_back({Token::Kind::text_end, {}, text_.find_last_not_of(" \t\r\n") + 1});
    return std::move(tokens_);
  }

 private:
  char peek(std::size_t ahead = 0) const {
    return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0';
  }

  void skip_while(bool (*test)(char)) {
    while (test(peek())) ++at_;
  }

  void emit(Token::Kind kind, std::size_t start) {
    tokens_.push_back({kind, text_.substr(start, at_ - start), start});
  }

  void scan() {
    const std::size_t start = at_;
    const char c = peek();
    const bool ends_line = c == '\n' || c == '\r';
    if (c == ' ' || c == '\t' || (ends_line && !open_brackets_.empty())) {
      ++at_;
    } else if (c == '#') {
      at_ = std::min(text_.find_first_of("\r\n", at_), text_.size());
    } else if (ends_line || c == ';') {
      ++at_;
      emit(Token::Kind::statement_end, start);
    } else if (is_digit(c) || (c == '.' && is_digit(peek(1)))) {
      emit(scan_number(), start);
    } else if (is_name_character(c)) {
      skip_while(is_name_character);
      emit(Token::Kind::name, start);
    } else if (c == '"') {
      at_ = std::min(text_.find_first_of("\"\r\n", at_ + 1), text_.size());
      if (peek() != '"') source_.fail(start, "this text has no closing quote.");
      ++at_;
      emit(Token::Kind::string, start);
    } else {
      scan_symbol();
      emit(Token::Kind::symbol, start);
    }
  }

  Token::Kind scan_number() {
    const std::size_t start = at_;
    skip_while(is_digit);
    const std::size_t digits_end = at_;
    // Two points are a range, as in 1..3.
    if (peek() == '.' && peek(1) != '.') {
      ++at_;
      skip_while(is_digit);
    }
    const std::size_t sign = peek(1) == '+' || peek(1) == '-' ? 1 : 0;
    if ((peek() == 'e' || peek() == 'E') && is_digit(peek(1 + sign))) {
      at_ += 1 + sign;
      skip_while(is_digit);
    }
    if (is_name_character(peek())) {
      source_.fail(start, "a number cannot have a suffix. To multiply, write '*'.");
    }
    return at_ == digits_end ? Token::Kind::integer : Token::Kind::real;
  }

  void scan_symbol() {
    const std::string_view pair = text_.substr(at_, 2);
    if (pair == "**" || peek() == '^')
      source_.fail(at_, "there is no power operator. Use pow(x, y).");
    constexpr std::array<std::string_view, 7> pairs{"<=", ">=", "==", "!=", "&&", "||", ".."};
    if (std::find(pairs.begin(), pairs.end(), pair) != pairs.end()) {
      at_ += 2;
      return;
    }
    const char c = peek();
    if (std::string_view("+-*/%<>=!?:,()[]{}").find(c) == std::string_view::npos) {
      std::size_t length = 1;
      while (continues_character(peek(length))) ++length;
      const std::string_view symbol = text_.substr(at_, length);
      source_.fail(at_, fmt::format("{} is not part of the language.{}", quote(symbol),
                                    hint_for_word(symbol)));
    }
    if (c == '(' || c == '[') open_brackets_.push_back(at_);
    if ((c == ')' || c == ']') && !open_brackets_.empty()) open_brackets_.pop_back();
    ++at_;
  }

  const SourceText& source_;
  std::string_view text_;
  std::size_t at_ = 0;
  std::vector<std::size_t> open_brackets_;
  std::vector<Token> tokens_;
};

}  // namespace

void SourceText::fail(std::size_t offset, std::string_view message) const {
  throw UsageError(remark(offset, message));
}

std::string SourceText::remark(std::size_t offset, std::string_view message) const {
  const std::string_view before = std::string_view(text).substr(0, offset);
  const std::size_t line_start = before.find_last_of("\r\n") + 1;
  const std::size_t line_end = std::min(text.find_first_of("\r\n", offset), text.size());
  // A very long line is cut down to the part around the caret.
  constexpr std::size_t context = 80;
  const std::size_t first = std::max(line_start, offset - std::min(offset, context));
  const auto shown = [&](std::size_t end) {
    std::string part = text.substr(first, end - first);
    if (part.starts_with(byte_order_mark)) part.erase(0, byte_order_mark.size());
    std::replace(part.begin(), part.end(), '\t', ' ');
    return printable(part);
  };
  const std::string lead = shown(offset);
  const auto caret = std::count_if(lead.begin(), lead.end(), std::not_fn(continues_character));
  return fmt::format("{}, line {}: {}\n    {}\n    {}^", origin, line_number(text, offset), message,
                     shown(std::min(line_end, offset + context)),
                     std::string(static_cast<std::size_t>(caret), ' '));
}

std::vector<Token> tokenise(const SourceText& source) {
  return Lexer(source).run();
}

}  // namespace chunkrun
