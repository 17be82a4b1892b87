#include "properties/random_stencil.hpp"

#include <fmt/format.h>

#include "support/property.hpp"

namespace chunkrun::test {
namespace {

using Words = std::vector<std::string>;

class Grammar {
 public:
  Grammar(bool composes, bool is_volume) : composes_(composes), is_volume_(is_volume) {}

  std::string stencil() {
    std::string text = "param p = 0.375\n";
    if (composes_) {
      text += is_volume_ ? "def mix(a, b) = 0.5 * a[0,1,-1] - b[-1,0,1]\n"
                         : "def mix(a, b) = 0.5 * a[0,1] - b[-1,0]\n";
      text +=
          "table few = [[1, 0, -0.5], [0.25, 2, 0]]\n"
          "table many = [1, 2, 3, 4, 5, 6, 7, 8, 9, 0, -9, -8, -7, -6, -5, -4, -3, -2, -1, 0.1, "
          "0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]\n";
      if (is_volume_) text += "table cube = [[[1, 0, 2], [3, -1, 0]], [[0.5, 4, -2], [0, 0, 5]]]\n";
    }
    if (once_in(3))
      text += fmt::format("field u: {}\n", one_of<std::string>({"int8", "uint8", "int16", "int32",
                                                                "float16", "float32"}));
    if (once_in(2)) {
      text += fmt::format("init v = {}\n", expression(1));
      fields_.emplace_back("v");
    }
    const std::int64_t stages = once_in(3) ? between(2, 3) : 1;
    int open_repeats = 0;
    for (std::int64_t stage = 0; stage < stages; ++stage) {
      if (stage > 0) text += "then\n";
      if (composes_ && open_repeats < 2 && once_in(3)) {
        if (once_in(2)) {
          text += fmt::format("let held{} = grid_mean(clamp({}, -9, 9))\n", stage, cell("u"));
          if (open_repeats == 0) lasting_lets_.push_back(fmt::format("held{}", stage));
        }
        text += fmt::format("repeat {} {{\n", one_of<int>({0, 1, 2, 2, 3, 5}));
        ++open_repeats;
      }
      text += statements(stage);
      for (; open_repeats > 0 && (stage + 1 == stages || once_in(2)); --open_repeats) text += "}\n";
    }
    lets_.clear();
    may_take_totals_ = false;
    if (composes_) text += fmt::format("record r = {} + step\n", total(expression(1)));
    return text;
  }

 private:
  std::string statements(std::int64_t stage) {
    std::string text;
    lets_ = lasting_lets_;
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
    return text;
  }

  static std::string total(const std::string& value) {
    return fmt::format("grid_{}(clamp({}, -9, 9))",
                       one_of<std::string>({"sum", "mean", "min", "max", "count"}), value);
  }

  // Its cells are whole numbers or NaN, whose sum is the same in any order. It takes no positions,
  // which wrap in a large window and not in a small one.
  std::string shaped_fold() const {
    const std::string value = fmt::format("round(clamp({}, -9, 9) * 2)", cell(one_of(fields_)));
    const std::string cells = once_in(3) ? fmt::format("({0} == 1 ? nan : {0})", value) : value;
    const auto shape =
        is_volume_ ? one_of<std::string>({"box(1)", "box(0, 1, 3)", "box(9, 0, 0)", "box(8, 3, 1)",
                                          "-70..69,1,0", "0,-7..8,-9..8", "-2..-1,3..4,17..19"})
                   : one_of<std::string>({"box(1)", "box(3)", "box(0, 14)", "box(7, 2)",
                                          "disk(2.5)", "disk(4)", "-9..3,1..7", "20..21,-30..-29"});
    const std::string window = fmt::format("{}[{}]", cells, shape);
    // A volume's medians, percentiles and modes take few cells.
    const std::string sorted = is_volume_ ? fmt::format("{}[box(0, 1, 3)]", cells) : window;
    const char* const nan = once_in(2) ? "nan" : "";
    const std::int64_t kind = between(0, 5);
    if (kind == 3) return fmt::format("({}std({}) > 0)", nan, window);
    if (kind == 4) return fmt::format("{}mode({})", nan, sorted);
    if (kind == 5) return fmt::format("{}percentile({}, {})", nan, sorted, between(0, 100));
    const auto fold = one_of<std::string>({"sum", "mean", "min", "max", "median"});
    return fmt::format("{}{}({})", nan, fold, fold == "median" ? sorted : window);
  }

  std::string composed(int depth) const {
    const std::int64_t kind = between(0, 9);
    if (kind < 2) return shaped_fold();
    if (kind == 2) {
      const std::string value = cell(one_of(fields_));
      if (is_volume_) {
        return one_of<std::string>(
            {"gaussian(" + value + ", 0.4, 1.1, 0.2)",
             "nangaussian(sqrt(" + value + "), 4.5, 0, 0.3)", "correlate(" + value + ", few)",
             "correlate(" + value + ", cube)", "cube[" + value + ", plane - 1, col % 4]"});
      }
      return one_of<std::string>(
          {"gaussian(" + value + ", 0.4, 1.1)", "nangaussian(sqrt(" + value + "), 0, 4.5)",
           "correlate(" + value + ", few)", "correlate(" + value + ", many)"});
    }
    if (kind == 3) return "random()";
    const std::string a = expression(depth - 1);
    if (kind == 4) return fmt::format("few[{}, col % 4]", a);
    if (kind == 5 && may_take_totals_) return total(a);
    if (kind == 6) return fmt::format("mix({}, sign({}))", a, expression(depth - 1));
    // This is costly enough to be shared.
    if (kind == 7)
      return fmt::format("sum(sqrt(abs({}) / 3 + 1)[{}])", a,
                         is_volume_ ? "-1..0,1,0..1" : "-1..2,-1..1");
    return cell(fmt::format("({})", a));
  }

  std::string cell(const std::string& field) const {
    const std::int64_t dy = offset();
    const std::int64_t dx = offset();
    return fmt::format("{}[{},{}{}]", field, dy, dx,
                       is_volume_ ? fmt::format(",{}", offset()) : "");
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
    const std::int64_t right = std::min(reach_, left + between(0, 2));
    const std::int64_t front = is_volume_ ? offset() : 0;
    return fmt::format(
        "{}[{}..{},{}..{}{}]", field, top, bottom, left, right,
        is_volume_ ? fmt::format(",{}..{}", front, std::min(reach_, front + between(0, 1))) : "");
  }

  std::string leaf() const {
    const std::int64_t kind = between(0, 9);
    if (kind < 6) return cell(one_of(fields_));
    if (kind == 6 && !lets_.empty()) return one_of(lets_);
    if (kind < 9) return one_of<std::string>({"1", "p", "0.3", "-2", "0", "-0.0", "pi", "3.5"});
    if (is_volume_ && once_in(3)) return one_of<std::string>({"plane", "(plane - planes)"});
    return one_of<std::string>({"row", "col", "(row % 3)", "(col - cols)", "step", "rows"});
  }

  std::string expression(int depth) const {
    const std::int64_t kind = depth == 0 ? 0 : between(0, 15);
    if (kind == 0) return leaf();
    if (composes_ && once_in(3)) return composed(depth);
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

  bool composes_;
  bool is_volume_;
  std::int64_t reach_ = one_of<std::int64_t>({1, 1, 1, 2, 2, 3, 4, 7});
  Words fields_{"u", "w"};
  Words lets_;
  /// They hold totals, and so outlast their stages.
  Words lasting_lets_;
  bool may_take_totals_ = true;
};

std::string random_axis(const char* axis, const char* low, const char* high) {
  if (once_in(4)) return fmt::format("{}=wrap", axis);
  const Words modes{"nearest", "reflect", "mirror", "constant:0.75", "constant:-2", "fixed", "odd"};
  const std::string first = one_of(modes);
  return fmt::format("{}={},{}={}", low, first, high, one_of(modes));
}

std::string random_sides(bool is_volume) {
  const std::string down = random_axis("y", "top", "bottom");
  std::string flat = fmt::format("{},{}", down, random_axis("x", "left", "right"));
  return is_volume ? fmt::format("{},{}", random_axis("z", "front", "back"), flat) : flat;
}

}  // namespace

std::string random_stencil(bool composes, bool is_volume) {
  return Grammar(composes, is_volume).stencil();
}

std::vector<std::string> random_boundaries(bool is_volume) {
  Words boundaries{random_sides(is_volume)};
  if (once_in(4)) {
    const auto field = one_of<std::string>({"u", "w"});
    boundaries.push_back(fmt::format("{}/{}", field, random_sides(is_volume)));
  }
  return boundaries;
}

}  // namespace chunkrun::test
