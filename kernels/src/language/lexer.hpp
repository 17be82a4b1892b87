#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace chunkrun {

inline constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

struct SourceText {
  std::string origin;
  std::string text;

  /// The message, and under it the line at `offset` with a caret.
  std::string remark(std::size_t offset, std::string_view message) const;
  /// Throws that as a UsageError.
  [[noreturn]] void fail(std::size_t offset, std::string_view message) const;
};

struct Token {
  enum class Kind { name, integer, real, string, symbol, statement_end, text_end };

  Kind kind;
  std::string_view text;  ///< A view of the source. A string keeps its quotes.
  std::size_t offset;
};

/// The tokens of `source`, ending in Kind::text_end. Throws UsageError.
std::vector<Token> tokenise(const SourceText& source);

}  // namespace chunkrun
