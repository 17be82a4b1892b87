#include "ground/alignment.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <chunkrun/core/text.hpp>
#include <chunkrun/io/attribute_values.hpp>
#include <cmath>

namespace chunkrun {
namespace {

std::vector<double> sliced_values(const GridAxis& axis) {
  const std::vector<double> all = GridAxes::values_of(axis);
  std::vector<double> values;
  for (std::int64_t i = 0; i < axis.range.count && !all.empty(); ++i)
    values.push_back(all[static_cast<std::size_t>(axis.range.at(i))]);
  return values;
}

// One axis of the first input, and the axis of the other that would lie along it.
class AxisPair {
 public:
  AxisPair(const GridAxes& first, const GridAxis& wanted, const GridAxes& other,
           const GridAxis& own)
      : first_(first),
        other_(other),
        wanted_(wanted),
        own_(own),
        wanted_values_(sliced_values(wanted)),
        own_values_(sliced_values(own)) {}

  // An axis that a slice names is taken as given, and never turned.
  bool is_open() const { return !wanted_.is_named && !own_.is_named && has_values(); }

  // Empty if no flip or roll gives the first's values.
  std::optional<Turn::Axis> match() {
    if (!is_open()) return Turn::Axis{};
    if (own_values_.size() != wanted_values_.size()) return std::nullopt;
    set_tolerance();
    const std::int64_t last = std::ssize(own_values_) - 1;
    // Units take PROJ to find, and most inputs match without them.
    const bool has_same_units =
        units_in(own_.coordinate->attributes()) == units_in(wanted_.coordinate->attributes());
    if (has_same_units && fits({})) return Turn::Axis{};
    convert_units();
    std::vector<Turn::Axis> turns{{false, 0}, {true, last}};
    for (std::int64_t place = 0; place <= last && is_longitude_; ++place) {
      if (is_at(place, 0)) turns.insert(turns.end(), {{false, place}, {true, place}});
      if (turns.size() > 8) break;
    }
    const auto found =
        std::find_if(turns.begin(), turns.end(), [&](Turn::Axis turn) { return fits(turn); });
    return found == turns.end() ? std::nullopt : std::optional(*found);
  }

  // A slice that only crops an axis does not say that its direction is meant.
  bool runs_opposite_ways() const {
    const auto rises = [](const std::vector<double>& values) { return values[1] > values[0]; };
    return has_values() && wanted_values_.size() > 1 && own_values_.size() > 1 &&
           wanted_.range.step > 0 && own_.range.step > 0 &&
           rises(wanted_values_) != rises(own_values_);
  }

  std::string name() const { return quote(own_.name); }

  std::string describe(Turn::Axis turn) const {
    const bool rolls = turn.first != (turn.flips ? own_.range.count - 1 : 0);
    return fmt::format("{} along {}",
                       turn.flips ? (rolls ? "flipped and rolled" : "flipped") : "rolled", name());
  }

  std::string difference() const {
    const auto span = [](const GridAxis& axis) {
      const std::vector<double> values = sliced_values(axis);
      return fmt::format("{:.9g} to {:.9g}", values.front(), values.back());
    };
    return fmt::format("{} ({} against {})", name(), span(own_), span(wanted_));
  }

 private:
  bool has_values() const { return !wanted_values_.empty() && !own_values_.empty(); }

  // A hundredth of a cell, or what storing a coordinate as float32 may have lost.
  void set_tolerance() {
    const std::vector<double>& values = wanted_values_;
    double spacing = std::numeric_limits<double>::infinity();
    for (std::size_t i = 1; i < values.size(); ++i)
      spacing = std::min(spacing, std::abs(values[i] - values[i - 1]));
    const double rounding = std::max(std::abs(values.front()), std::abs(values.back())) * 0x1p-22;
    tolerance_ = values.size() == 1 ? rounding : std::clamp(rounding, spacing / 100, spacing / 4);
  }

  void convert_units() {
    const std::optional<AxisUnit> to = first_.unit_of(wanted_);
    const std::optional<AxisUnit> from = other_.unit_of(own_);
    is_longitude_ = (to && to->is_degrees && wanted_.direction == Direction::east) ||
                    (from && from->is_degrees && own_.direction == Direction::east);
    if (!to || !from || to->is_degrees || from->is_degrees || to->is_assumed || from->is_assumed)
      return;
    for (double& value : own_values_) value *= from->metres / to->metres;
  }

  bool is_at(std::int64_t own_place, std::int64_t wanted_place) const {
    const double gap = own_values_[static_cast<std::size_t>(own_place)] -
                       wanted_values_[static_cast<std::size_t>(wanted_place)];
    return std::abs(is_longitude_ ? std::remainder(gap, 360) : gap) <= tolerance_;
  }

  bool fits(Turn::Axis turn) const {
    const std::int64_t count = std::ssize(own_values_);
    for (std::int64_t i = 0; i < count; ++i) {
      if (!is_at((turn.first + (turn.flips ? count - i : i)) % count, i)) return false;
    }
    return true;
  }

  const GridAxes& first_;
  const GridAxes& other_;
  const GridAxis& wanted_;
  const GridAxis& own_;
  std::vector<double> wanted_values_;
  std::vector<double> own_values_;
  double tolerance_ = 0;
  bool is_longitude_ = false;
};

// One way to lay the other's grid on the first's.
struct Attempt {
  Attempt(const GridAxes& other, const GridAxes& first, bool transposes) : turn{transposes} {
    if (transposes) changes.emplace_back("transposed");
    for (const std::size_t index : {0U, 1U}) {
      AxisPair pair(first, index == 0 ? first.rows() : first.cols(), other,
                    (index == 0) != transposes ? other.rows() : other.cols());
      const std::optional<Turn::Axis> found = pair.match();
      turn.axes.at(index) = found.value_or(Turn::Axis{});
      is_proven = is_proven && pair.is_open() && found;
      if (!found || (!pair.is_open() && pair.runs_opposite_ways()))
        mismatches.push_back(pair.difference());
      if (turn.axes.at(index) != Turn::Axis{}) changes.push_back(pair.describe(*found));
    }
  }

  Turn turn;
  /// Whether both axes have values, and they match.
  bool is_proven = true;
  std::vector<std::string> changes;
  std::vector<std::string> mismatches;
};

// By their directions if they have them, and otherwise by their names.
bool are_crossed(const GridAxes& other, const GridAxes& first) {
  const auto are_one = [](const GridAxis& a, const GridAxis& b) {
    const bool have_directions = a.direction != Direction::unknown &&
                                 b.direction != Direction::unknown &&
                                 a.direction != Direction::other;
    return have_directions ? a.direction == b.direction : !a.name.empty() && a.name == b.name;
  };
  return are_one(other.rows(), first.cols()) && are_one(other.cols(), first.rows()) &&
         !are_one(other.rows(), first.rows());
}

// The corners and the middle of a coordinate that has two axes.
std::vector<double> samples_of(const GridAxes& axes, const Coordinate& coordinate) {
  Selection selection;
  for (const std::size_t axis : coordinate.axes) {
    const AxisRange& range = axes.cells().selection[axis];
    const std::int64_t half = std::max<std::int64_t>(1, (range.count - 1) / 2);
    selection.push_back({range.start, std::min<std::int64_t>(range.count, 3), half * range.step});
  }
  return read_values(*coordinate.variable, selection);
}

void add_curvilinear_mismatches(const GridAxes& other, const GridAxes& first,
                                std::vector<std::string>& mismatches) {
  for (const Coordinate& own : other.coordinates()) {
    for (const Coordinate& wanted : first.coordinates()) {
      const std::string name = base_name(own.variable->path);
      if (own.axes.size() != 2 || wanted.axes.size() != 2 ||
          name != base_name(wanted.variable->path))
        continue;
      const std::vector<double> a = samples_of(other, own);
      const std::vector<double> b = samples_of(first, wanted);
      const auto agree = [](double x, double y) {
        return !(std::abs(x - y) > 0x1p-22 * std::abs(x));
      };
      if (!std::equal(a.begin(), a.end(), b.begin(), b.end(), agree))
        mismatches.push_back(quote(name));
    }
  }
}

// A rotated grid has only its transform to compare. Slices that name its axes are taken as given.
bool are_rotated_apart(const GridAxes& other, const GridAxes& first) {
  const std::optional<GeoTransform> own = other.transform();
  const std::optional<GeoTransform> wanted = first.transform();
  const auto is_rotated = [](const std::optional<GeoTransform>& transform) {
    return transform && transform->is_rotated();
  };
  if (own && wanted && (is_rotated(own) || is_rotated(wanted)))
    return !wanted->agrees_with(*own, first.rows().range.count, first.cols().range.count);
  return (is_rotated(own) && first.cols().coordinate) ||
         (is_rotated(wanted) && other.cols().coordinate);
}

void add_leading_mismatches(const GridAxes& other, const GridAxes& first,
                            std::vector<std::string>& mismatches) {
  for (std::size_t axis = 0;
       axis + 2 < other.all().size() && other.all().size() == first.all().size(); ++axis) {
    if (other.all()[axis].range.count == 1) continue;
    AxisPair pair(first, first.all()[axis], other, other.all()[axis]);
    if (pair.match() != Turn::Axis{}) mismatches.push_back(pair.difference());
  }
}

}  // namespace

Alignment alignment_of(const GridAxes& other, const GridAxes& first) {
  Attempt attempt(other, first, false);
  const bool is_crossed = are_crossed(other, first);
  if (is_crossed || !attempt.mismatches.empty()) {
    const bool may_be_crossed = is_crossed || other.rows().direction == Direction::unknown ||
                                first.rows().direction == Direction::unknown;
    if (Attempt transposed(other, first, true); may_be_crossed && transposed.is_proven) {
      attempt = std::move(transposed);
    } else if (is_crossed) {
      attempt.mismatches = {fmt::format("the order of {} and {}", quote(other.rows().name),
                                        quote(other.cols().name))};
    }
  }
  if (!attempt.mismatches.empty()) {
    attempt.turn = {};
    attempt.changes.clear();
  }
  const bool is_sliced = other.rows().is_named || other.cols().is_named || first.rows().is_named ||
                         first.cols().is_named;
  if (attempt.changes.empty() && attempt.mismatches.empty() && !is_sliced)
    add_curvilinear_mismatches(other, first, attempt.mismatches);
  if (!is_sliced && are_rotated_apart(other, first))
    attempt.mismatches.emplace_back("its rotated transform");
  add_leading_mismatches(other, first, attempt.mismatches);
  if (const std::string& own = other.mapping().system, &wanted = first.mapping().system;
      !own.empty() && !wanted.empty() && own != wanted) {
    const std::optional<bool> are_equivalent = proj::are_equivalent(own, wanted);
    if (!are_equivalent) {
      attempt.mismatches.push_back(
          fmt::format("the text of its coordinate system, which PROJ {}",
                      proj::is_installed() ? "cannot read" : "is not installed to compare"));
    } else if (!*are_equivalent) {
      attempt.mismatches.emplace_back("its coordinate system");
    }
  }

  const std::string& own = other.cells().variable->label;
  const std::string& wanted = first.cells().variable->label;
  Alignment result{attempt.turn};
  if (!attempt.changes.empty()) {
    result.warnings.push_back(fmt::format(
        "{} is {}, to line up with {}. Align by position to take its cells as they are stored.",
        own, fmt::join(attempt.changes, " and "), wanted));
  }
  if (!attempt.mismatches.empty()) {
    result.warnings.push_back(
        fmt::format("{} differs from {} in {}, and is matched to it by position. Regrid or slice "
                    "one of them, or align by position if that is meant.",
                    own, wanted, fmt::join(attempt.mismatches, " and ")));
  }
  return result;
}

}  // namespace chunkrun
