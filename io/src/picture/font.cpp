#include "picture/font.hpp"

#include <algorithm>
#include <array>
#include <chunkrun/core/text.hpp>
#include <cmath>

namespace chunkrun {
namespace {

// A path is strokes between bars. A stroke is points, and one after a tilde is the corner that a
// curve rounds. Small letters are 7 high.
struct Glyph {
  std::string_view character;
  std::string_view path;
};

constexpr auto glyphs = std::to_array<Glyph>({
    {"!", "0,10 0,3|0,0.4 0,0"},
    {"\"", "0,10 0,7|3,10 3,7"},
    {"#", "1,0 3,10|4,0 6,10|0,3 7,3|0,7 7,7"},
    {"$", "5.5,9 3,9 ~0,9 0,7 ~0,5.4 3,5 ~6,4.6 6,3 ~6,1 3,1 0.5,1|3,11 3,-1"},
    {"%",
     "1,0 8,10|0,8 ~0,10 1.5,10 ~3,10 3,8 ~3,6 1.5,6 ~0,6 0,8|6,2 ~6,4 7.5,4 ~9,4 9,2 ~9,0 7.5,0 "
     "~6,0 6,2"},
    {"&", "8,0 2,6.5 ~0,10 3.5,10 ~7,9 3,5.8 ~0,4.5 0,2.6 ~0,0 3,0 ~7,0 7,5"},
    {"'", "0,10 0,7"},
    {"(", "2.5,11 ~0,8.5 0,4.5 ~0,0.5 2.5,-2"},
    {")", "0.5,11 ~3,8.5 3,4.5 ~3,0.5 0.5,-2"},
    {"*", "2,10 2,5|0,9 4,6|0,6 4,9"},
    {"+", "0,4 6,4|3,7 3,1"},
    {",", "1,0.5 0,-2"},
    {"-", "0,4 4,4"},
    {".", "0,0.6 0,0"},
    {"/", "0,-1 4,10"},
    {"0", "0,5 ~0,10 3,10 ~6,10 6,5 ~6,0 3,0 ~0,0 0,5"},
    {"1", "0.5,8.5 3,10 3,0|0,0 6,0"},
    {"2", "0.2,8.5 ~1,10 3,10 ~6,10 6,7.4 ~6,6 4,4 0,0 6,0"},
    {"3", "0.3,9 ~1.3,10 3,10 ~5.7,10 5.7,7.6 ~5.7,5.3 2.3,5.3 ~6,5.3 6,2.7 ~6,0 3,0 ~1,0 0,1"},
    {"4", "5,0 5,10 0,3 6.4,3"},
    {"5", "5.5,10 1,10 0.5,5.5 ~1.5,6 3,6 ~6,6 6,3 ~6,0 2.8,0 ~1,0 0,1"},
    {"6", "5.3,9.6 ~4.5,10 3.6,10 ~0,10 0,4 ~0,0 3,0 ~6,0 6,3 ~6,6 3,6 ~1,6 0,4"},
    {"7", "0,10 6,10 2,0"},
    {"8",
     "3,5.4 ~0.3,5.4 0.3,7.7 ~0.3,10 3,10 ~5.7,10 5.7,7.7 ~5.7,5.4 3,5.4 ~0,5.4 0,2.7 ~0,0 3,0 "
     "~6,0 6,2.7 ~6,5.4 3,5.4"},
    {"9", "0.7,0.4 ~1.5,0 2.4,0 ~6,0 6,6 ~6,10 3,10 ~0,10 0,7 ~0,4 3,4 ~5,4 6,6"},
    {":", "0,0.6 0,0|0,6.6 0,6"},
    {";", "1,0.5 0,-2|1,6.6 1,6"},
    {"<", "6,7 0,4 6,1"},
    {"=", "0,6 6,6|0,3 6,3"},
    {">", "0,7 6,4 0,1"},
    {"?", "0,9 ~1,10 2.5,10 ~5,10 5,8 ~5,6.6 3.5,5.6 ~2,4.6 2,3|2,0.4 2,0"},
    {"@",
     "7,4 ~7,6 5,6 ~3,6 3,4 ~3,2 5,2 ~7,2 7,4 ~7,1.5 8.5,2 ~10,2.5 10,4.5 ~10,9 5,9 ~0,9 0,4 ~0,-1 "
     "5,-1 7,-1"},
    {"A", "0,0 4,10 8,0|1.3,3 6.7,3"},
    {"B", "0,0 0,10 3,10 ~5.7,10 5.7,7.6 ~5.7,5 3,5|0,5 3,5 ~6,5 6,2.5 ~6,0 3,0 0,0"},
    {"C", "7,9 ~6,10 4.3,10 ~0,10 0,5 ~0,0 4.3,0 ~6,0 7,1"},
    {"D", "0,0 0,10 2.5,10 ~7,10 7,5 ~7,0 2.5,0 0,0"},
    {"E", "6,10 0,10 0,0 6,0|0,5 5,5"},
    {"F", "5,10 0,10 0,0|0,5 4.5,5"},
    {"G", "7.5,9 ~6.3,10 4.5,10 ~0,10 0,5 ~0,0 4.5,0 ~6.7,0 8,1 8,5 5,5"},
    {"H", "0,0 0,10|7,0 7,10|0,5 7,5"},
    {"I", "1,0 1,10|0,0 2,0|0,10 2,10"},
    {"J", "4,10 4,2.5 ~4,0 1.5,0 0,0.3"},
    {"K", "0,0 0,10|6,10 0.3,5 6,0"},
    {"L", "0,10 0,0 5,0"},
    {"M", "0,0 0,10 4,2 8,10 8,0"},
    {"N", "0,0 0,10 7,0 7,10"},
    {"O", "0,5 ~0,10 4,10 ~8,10 8,5 ~8,0 4,0 ~0,0 0,5"},
    {"P", "0,0 0,10 3,10 ~6,10 6,7 ~6,4 3,4 0,4"},
    {"Q", "0,5 ~0,10 4,10 ~8,10 8,5 ~8,0 4,0 ~0,0 0,5|5,2 8,-1.5"},
    {"R", "0,0 0,10 3,10 ~6,10 6,7.5 ~6,5 3,5 0,5|3,5 6,0"},
    {"S", "5.6,9.3 ~4.5,10 3,10 ~0,10 0,7.6 ~0,5.8 3,5.2 ~6,4.6 6,2.6 ~6,0 3,0 ~1.2,0 0,0.8"},
    {"T", "0,10 8,10|4,10 4,0"},
    {"U", "0,10 0,3.5 ~0,0 3.5,0 ~7,0 7,3.5 7,10"},
    {"V", "0,10 4,0 8,10"},
    {"W", "0,10 2.7,0 5.5,10 8.3,0 11,10"},
    {"X", "0,0 7,10|0,10 7,0"},
    {"Y", "0.3,10 4,5 7.7,10|4,5 4,0"},
    {"Z", "0,10 7,10 0,0 7,0"},
    {"[", "2,11 0,11 0,-2 2,-2"},
    {"\\", "0,10 4,-1"},
    {"]", "0,11 2,11 2,-2 0,-2"},
    {"^", "0,6 3,10 6,6"},
    {"_", "0,-2 6,-2"},
    {"`", "0,11 2,9"},
    {"a", "0.6,6.6 ~1.5,7 2.6,7 ~5,7 5,4.5 5,0|5,4 2.6,4 ~0,4 0,2 ~0,0 2,0 ~4,0 5,2"},
    {"b", "0,10.5 0,0|0,3.5 ~0,7 3,7 ~6,7 6,3.5 ~6,0 3,0 ~0,0 0,3.5"},
    {"c", "5,6.5 ~4.2,7 3.2,7 ~0,7 0,3.5 ~0,0 3.2,0 ~4.2,0 5,0.5"},
    {"d", "6,10.5 6,0|0,3.5 ~0,7 3,7 ~6,7 6,3.5 ~6,0 3,0 ~0,0 0,3.5"},
    {"e", "0,4 6,4 ~6,7 3,7 ~0,7 0,3.5 ~0,0 3.3,0 ~4.6,0 5.6,0.5"},
    {"f", "4,10.5 3,10.5 ~1,10.5 1,8 1,0|-0.4,7 3.6,7"},
    {"g", "6,7 6,0 ~6,-3 3,-3 ~1.7,-3 0.8,-2.6|0,3.5 ~0,7 3,7 ~6,7 6,3.5 ~6,0 3,0 ~0,0 0,3.5"},
    {"h", "0,10.5 0,0|0,4 ~0.4,7 2.8,7 ~5,7 5,4.5 5,0"},
    {"i", "0,0 0,7|0,10 0,10.4"},
    {"j", "1,7 1,-1 ~1,-3 -0.6,-3|1,10 1,10.4"},
    {"k", "0,10.5 0,0|4.7,7 0.3,3.7 5,0"},
    {"l", "0,10.5 0,0"},
    {"m", "0,7 0,0|0,4 ~0.3,7 2.2,7 ~4,7 4,4.5 4,0|4,4 ~4.3,7 6.2,7 ~8,7 8,4.5 8,0"},
    {"n", "0,7 0,0|0,4 ~0.4,7 2.8,7 ~5,7 5,4.5 5,0"},
    {"o", "0,3.5 ~0,7 3,7 ~6,7 6,3.5 ~6,0 3,0 ~0,0 0,3.5"},
    {"p", "0,7 0,-3|0,3.5 ~0,7 3,7 ~6,7 6,3.5 ~6,0 3,0 ~0,0 0,3.5"},
    {"q", "6,7 6,-3|0,3.5 ~0,7 3,7 ~6,7 6,3.5 ~6,0 3,0 ~0,0 0,3.5"},
    {"r", "0,7 0,0|0,4 ~0.4,7 3.4,7"},
    {"s", "4.6,6.6 ~3.7,7 2.5,7 ~0,7 0,5.3 ~0,4 2.5,3.6 ~5,3.2 5,1.8 ~5,0 2.5,0 ~1,0 0,0.5"},
    {"t", "1,9.3 1,2 ~1,0 3,0 4,0|-0.4,7 4,7"},
    {"u", "5,7 5,0|5,3 ~4.6,0 2.2,0 ~0,0 0,2.5 0,7"},
    {"v", "0,7 3,0 6,7"},
    {"w", "0,7 2.2,0 4.5,7 6.8,0 9,7"},
    {"x", "0,0 5,7|0,7 5,0"},
    {"y", "0,7 3,0|6,7 2.5,-1.3 ~1.8,-3 0.4,-3"},
    {"z", "0,7 5,7 0,0 5,0"},
    {"{", "4,11 ~2,11 2,9 2,6.5 ~2,4.5 0,4.5 ~2,4.5 2,2.5 2,0 ~2,-2 4,-2"},
    {"|", "0,11 0,-3"},
    {"}", "0,11 ~2,11 2,9 2,6.5 ~2,4.5 4,4.5 ~2,4.5 2,2.5 2,0 ~2,-2 0,-2"},
    {"~", "0,4 ~1.5,6.5 3,4.5 ~4.5,2.5 6,5"},
    {"°", "0,8 ~0,10 2,10 ~4,10 4,8 ~4,6 2,6 ~0,6 0,8"},
    {"±", "0,5 6,5|3,8 3,2|0,0 6,0"},
    {"¹", "0,9.5 1,10.5 1,5"},
    {"²", "0,10 ~3,11.5 3,9 0,5 3,5"},
    {"³", "0,10.5 ~3,11 3,9.3 ~3,8 1,8 ~3,8 3,6.5 ~3,4.5 0,5"},
    {"⁻", "0,8 3,8"},
    {"µ", "0,7 0,-3|5,7 5,0|5,3 ~4.6,0 2.2,0 ~0,0 0,2.5"},
    {"μ", "0,7 0,-3|5,7 5,0|5,3 ~4.6,0 2.2,0 ~0,0 0,2.5"},
    {"·", "0,4.6 0,4"},
    {"×", "0,1.5 5,6.5|0,6.5 5,1.5"},
    {"ß", "0,0 0,8 ~0,10.5 2.5,10.5 ~5,10.5 5,8.3 ~5,6 2.6,6 ~6,6 6,3 ~6,0 2.5,0"},
    {"ø", "0,3.5 ~0,7 3,7 ~6,7 6,3.5 ~6,0 3,0 ~0,0 0,3.5|0,-0.5 6,7.5"},
    {"Δ", "0,0 4,10 8,0 0,0"},
    {"–", "0,4 6,4"},
    {"−", "0,4 6,4"},
    {"—", "0,4 10,4"},
    {"’", "1,10 0,7.5"},
    {"…", "0,0.6 0,0|3,0.6 3,0|6,0.6 6,0"},
});

constexpr std::string_view unknown_path = "0,0 0,10 5,10 5,0 0,0";
constexpr std::string_view dotless_i_path = "0,0 0,7";

// Each of `letters` takes two bytes. The path is centred on x = 0, above a small letter.
struct Accent {
  std::string_view letters;
  std::string_view bases;
  std::string_view path;
};

constexpr auto accents = std::to_array<Accent>({
    {"áéíóúýÁÉÍÓÚ", "aeiouyAEIOU", "-0.5,9 1.5,11"},
    {"àèìòùÀÈÌÒÙ", "aeiouAEIOU", "0.5,9 -1.5,11"},
    {"âêîôûÂÊÎÔÛ", "aeiouAEIOU", "-2,9 0,11 2,9"},
    {"äëïöüÄËÏÖÜ", "aeiouAEIOU", "-1.5,9.5 -1.5,10|1.5,9.5 1.5,10"},
    {"ãñõÃÑÕ", "anoANO", "-2.5,9.3 ~-1.2,11.3 0,10 ~1.2,8.7 2.5,10.7"},
    {"åÅ", "aA", "0,9 ~-1.3,9 -1.3,10.2 ~-1.3,11.4 0,11.4 ~1.3,11.4 1.3,10.2 ~1.3,9 0,9"},
    {"čšžČŠŽ", "cszCSZ", "-2,11 0,9 2,11"},
    {"ç", "c", "0.5,0 ~2.5,-3 -1,-3"},
});

constexpr double letter_gap = 3;
constexpr double space_width = 2;

using Lines = std::vector<std::pair<Point, Point>>;

// A conic with this weight is a quarter of an ellipse where the corner is square.
void add_curve(Point from, Point corner, Point to, Lines& lines) {
  constexpr int pieces = 6;
  constexpr double weight = 0.75;
  Point last = from;
  for (int i = 1; i <= pieces; ++i) {
    const double t = static_cast<double>(i) / pieces;
    const double a = (1 - t) * (1 - t);
    const double b = 2 * t * (1 - t) * weight;
    const double c = t * t;
    const Point next{(a * from.x + b * corner.x + c * to.x) / (a + b + c),
                     (a * from.y + b * corner.y + c * to.y) / (a + b + c)};
    lines.emplace_back(last, next);
    last = next;
  }
}

// Returns the path's width.
double add_path(std::string_view path, Point origin, Lines& lines) {
  double width = 0;
  const auto point_of = [&](std::string_view word) {
    const std::vector<std::string_view> parts = split(word, ',');
    return Point{origin.x + parse_real(parts.at(0)).value(),
                 origin.y + parse_real(parts.at(1)).value()};
  };
  for (const std::string_view stroke : split(path, '|')) {
    const std::vector<std::string_view> words = split(stroke, ' ');
    Point pen = point_of(words.front());
    for (std::size_t i = 1; i < words.size(); ++i) {
      const Point from = pen;
      if (words[i].starts_with('~')) {
        pen = point_of(words.at(i + 1));
        add_curve(from, point_of(words[i++].substr(1)), pen, lines);
      } else {
        pen = point_of(words[i]);
        lines.emplace_back(from, pen);
      }
      width = std::max({width, from.x - origin.x, pen.x - origin.x});
    }
  }
  return std::round(width);
}

std::string_view path_of(std::string_view character) {
  const auto* const found = std::find_if(glyphs.begin(), glyphs.end(), [&](const Glyph& glyph) {
    return glyph.character == character;
  });
  return found == glyphs.end() ? unknown_path : found->path;
}

// Returns the character's width.
double add_character(std::string_view character, double x, Lines& lines) {
  if (static_cast<unsigned char>(character.front()) <= ' ') return space_width;
  for (const Accent& accent : accents) {
    const std::size_t place = accent.letters.find(character);
    if (character.size() != 2 || place == std::string_view::npos) continue;
    const std::string_view base = accent.bases.substr(place / 2, 1);
    const double width = add_path(base == "i" ? dotless_i_path : path_of(base), {x, 0}, lines);
    add_path(accent.path, {x + width / 2, base < "a" ? 3.0 : 0.0}, lines);
    return width;
  }
  return add_path(path_of(character), {x, 0}, lines);
}

std::string_view first_character(std::string_view utf8) {
  std::size_t length = 1;
  while (length < utf8.size() && (static_cast<unsigned char>(utf8[length]) & 0xC0) == 0x80)
    ++length;
  return utf8.substr(0, length);
}

}  // namespace

Lettering letter(std::string_view utf8, double most_width) {
  constexpr double ellipsis_width = 6;
  Lettering text;
  double x = 0;
  // The last place at which an ellipsis would fit.
  std::size_t lines_before_cut = 0;
  double cut = 0;
  while (!utf8.empty()) {
    if (x + ellipsis_width <= most_width) {
      lines_before_cut = text.lines.size();
      cut = x;
    }
    const std::string_view character = first_character(utf8);
    utf8.remove_prefix(character.size());
    text.width = x + add_character(character, x, text.lines);
    x = text.width + letter_gap;
    if (text.width <= most_width) continue;
    text.lines.resize(lines_before_cut);
    text.width = cut + add_character("…", cut, text.lines);
    break;
  }
  return text;
}

}  // namespace chunkrun
