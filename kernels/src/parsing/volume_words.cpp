#include "parsing/volume_words.hpp"

namespace chunkrun {

bool has_three_axes(const SourceText& source) {
  struct Bracket {
    bool holds_axes;
    int commas = 0;
  };
  const std::vector<Token> tokens = tokenise(source);
  std::vector<Bracket> open;
  for (std::size_t i = 1; i < tokens.size(); ++i) {
    const std::string_view text = tokens[i].text;
    const Token& before = tokens[i - 1];
    if (text == "[") {
      // A table's values follow no value.
      open.push_back(
          {before.kind == Token::Kind::name || before.text == ")" || before.text == "]"});
    } else if (text == "(") {
      open.push_back({before.text == "box" && i > 1 && tokens[i - 2].text == "["});
    } else if (text == "," && !open.empty()) {
      ++open.back().commas;
    } else if ((text == "]" || text == ")") && !open.empty()) {
      if (open.back().holds_axes && open.back().commas == 2) return true;
      open.pop_back();
    }
  }
  return false;
}

}  // namespace chunkrun
