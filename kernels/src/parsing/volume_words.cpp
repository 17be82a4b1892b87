#include "parsing/volume_words.hpp"

#include <chunkrun/core/text.hpp>

namespace chunkrun {

bool has_three_axes(const SourceText& source) {
  struct Bracket {
    /// The commas that it has if it holds something for each of three axes, or 0.
    int commas_for_three;
    int commas = 0;
  };
  const std::vector<Token> tokens = tokenise(source);
  std::vector<Bracket> open;
  std::vector<std::string_view> blurs{"gaussian", "nangaussian"};
  for (std::size_t i = 1; i < tokens.size(); ++i) {
    const std::string_view text = tokens[i].text;
    const Token& before = tokens[i - 1];
    if (before.text == "def") std::erase(blurs, text);
    if (text == "[") {
      // A table's values follow no value.
      const bool follows_value =
          before.kind == Token::Kind::name || before.text == ")" || before.text == "]";
      open.push_back({follows_value ? 2 : 0});
    } else if (text == "(") {
      const bool is_box = before.text == "box" && i > 1 && tokens[i - 2].text == "[";
      open.push_back({is_box ? 2 : contains(blurs, before.text) ? 3 : 0});
    } else if (text == "," && !open.empty()) {
      ++open.back().commas;
    } else if ((text == "]" || text == ")") && !open.empty()) {
      if (open.back().commas > 0 && open.back().commas == open.back().commas_for_three) return true;
      open.pop_back();
    }
  }
  return false;
}

}  // namespace chunkrun
