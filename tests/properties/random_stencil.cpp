#include "properties/random_stencil.hpp"

#include <fmt/format.h>

#include "support/property.hpp"

namespace chunkrun::test {
namespace {

using Words = std::vector<std::string>;

class Grammar {
 public:
  std::string stencil() {
    std::string text = "param p = 0.375\n";
    if (once_in(3))
      text += fmt::format("field u: {}\n", one_of<std::string>({"int8", "uint8", "int16", "int32",
                                                                "float16", "float32"}));
    if (once_in(2)) {
      text += fmt::format("init v = {}\n", expression(1));
      fields_.emplace_back("v");
    }
    const std::int64_t stages = once_in(3) ? between(2, 3) : 1;
    for (std::int64_t stage = 0; stage < stages; ++stage) {
      lets_.clear();
      if (stage > 0) text += "then\n";
      if (once_in(3)) {
        text += fmt::format("let t{} = {}\n", stage, expression(2));
        lets_.push_back(fmt::format("t{}", stage));
      }
      // A share of its neighbours keeps `u` varied, and the clamp keeps it finite.
      const bool assigns_u = stage == 0 || fields_.size() == 2 || once_in(2);
      if (assigns_u) {
        const std::string term = expression(3);
        const std::string own = cell("u");
        text += fmt::format("u = clamp({}, -9, 9) * 0.25 + 0.5 * {} + 0.125 * {}\n", term, own,
                            cell("w"));
      }
      if (fields_.size() > 2 && (!assigns_u || once_in(2)))
        text += fmt::format("v = clamp({}, -9, 9)\n", expression(2));
    }
    return text;
  }

 private:
  std::string cell(const std::string& field) const {
    const std::int64_t dy = offset();
    return fmt::format("{}[{},{}]", field, dy, offset());
  }

  std::int64_t offset() const {
    const std::int64_t distance = between(0, reach_);
    return once_in(2) ? -distance : distance;
  }

  std::string window() const {
    const std::string field = one_of(fields_);
    const std::int64_t top = offset();
    const std::int64_t left = offset();
    const std::int64_t bottom = std::min(reach_, top + between(0, 2));
    return fmt::format("{}[{}..{},{}..{}]", field, top, bottom, left,
                       std::min(reach_, left + between(0, 2)));
  }

  std::string leaf() const {
    const std::int64_t kind = between(0, 9);
    if (kind < 6) return cell(one_of(fields_));
    if (kind == 6 && !lets_.empty()) return one_of(lets_);
    if (kind < 9) return one_of<std::string>({"1", "p", "0.3", "-2", "0", "-0.0", "pi", "3.5"});
    return one_of<std::string>({"row", "col", "(row % 3)", "(col - cols)", "step", "rows"});
  }

  std::string expression(int depth) const {
    const std::int64_t kind = depth == 0 ? 0 : between(0, 15);
    if (kind == 0) return leaf();
    if (kind == 1) {
      const auto fold = one_of<std::string>({"sum", "mean", "min", "max", "median", "nansum",
                                             "nanmean", "nanmin", "nanmax", "nanmedian"});
      return fmt::format("{}({})", fold, window());
    }
    const std::string a = expression(depth - 1);
    if (kind < 4)
      return fmt::format(
          "{}({})", one_of<std::string>({"-", "abs", "floor", "ceil", "round", "!", "isnan"}), a);
    const std::string b = expression(depth - 1);
    if (kind < 9) return fmt::format("({} {} {})", a, one_of<std::string>({"+", "-", "*"}), b);
    if (kind == 9)
      return fmt::format("({} {} (abs({}) + 0.5))", a, one_of<std::string>({"/", "%"}), b);
    if (kind == 10)
      return fmt::format("({} {} {})", a,
                         one_of<std::string>({"<", "<=", ">", ">=", "==", "!=", "&&", "||"}), b);
    if (kind == 11)
      return fmt::format("{}({}, {})", one_of<std::string>({"min", "max", "median"}), a, b);
    // The root makes NaNs, and the fold takes them out again before they spread everywhere.
    if (kind == 12)
      return fmt::format(
          "{}(sqrt({}), {})",
          one_of<std::string>({"nansum", "nanmean", "nanmin", "nanmax", "nanmedian"}), a, b);
    const std::string c = expression(depth - 1);
    return kind == 13 ? fmt::format("fma({}, {}, {})", a, b, c)
                      : fmt::format("({} > 0.1 ? {} : {})", a, b, c);
  }

  std::int64_t reach_ = one_of<std::int64_t>({1, 1, 1, 2, 2, 3, 4, 7});
  Words fields_{"u", "w"};
  Words lets_;
};

std::string random_axis(const char* axis, const char* low, const char* high) {
  if (once_in(4)) return fmt::format("{}=wrap", axis);
  const Words modes{"nearest", "reflect", "mirror", "constant:0.75", "constant:-2", "fixed"};
  const std::string first = one_of(modes);
  return fmt::format("{}={},{}={}", low, first, high, one_of(modes));
}

std::string random_sides() {
  const std::string down = random_axis("y", "top", "bottom");
  return fmt::format("{},{}", down, random_axis("x", "left", "right"));
}

}  // namespace

std::string random_stencil() {
  return Grammar().stencil();
}

std::vector<std::string> random_boundaries() {
  Words boundaries{random_sides()};
  if (once_in(4)) {
    const auto field = one_of<std::string>({"u", "w"});
    boundaries.push_back(fmt::format("{}/{}", field, random_sides()));
  }
  return boundaries;
}

}  // namespace chunkrun::test
