#include <chunkrun/core/cell_conversion.hpp>
#include <chunkrun/io/attribute_values.hpp>
#include <chunkrun/io/coarse_metadata.hpp>
#include <cmath>
#include <utility>

#include "cf/cf_decoding.hpp"
#include "cf/geo_transform.hpp"
#include "ground/grid_axes.hpp"

namespace chunkrun {
namespace {

bool is_degrees(const Companion& coordinate, Direction direction) {
  return direction_of(coordinate.name, coordinate.attributes) == direction &&
         is_in_degrees(coordinate.name, coordinate.attributes);
}

// Longitudes differ by the shorter way round.
double difference(double from, double to, bool are_longitudes) {
  return are_longitudes ? std::remainder(to - from, 360) : to - from;
}

// The numbers at one place along the first dimension.
std::int64_t cells_in_place(const std::vector<Dimension>& dimensions) {
  std::int64_t cells = 1;
  for (const Dimension& dimension : std::span(dimensions).subspan(1)) cells *= dimension.size;
  return cells;
}

// Calls `take(place, values)` for the places from `first` up to `end`, holding few at a time.
template <class Take>
void for_places(const Companion& companion, std::int64_t first, std::int64_t end, Take take) {
  const std::int64_t cells = cells_in_place(companion.dimensions);
  const std::int64_t at_once = std::min(ceil_div(1 << 16, cells), end - first);
  const CfDecoding decoding(companion.attributes, companion.type);
  std::vector<double> stored(static_cast<std::size_t>(at_once * cells));
  std::vector<double> values(stored.size());
  for (; first < end; first += at_once) {
    const std::int64_t count = std::min(at_once, end - first);
    companion.read(first, count, stored.data());
    decoding.decode(stored.data(), count * cells, values.data());
    for (std::int64_t i = 0; i < count; ++i)
      take(first + i, std::span(values.data() + i * cells, static_cast<std::size_t>(cells)));
  }
}

// What a pass over a coordinate of one axis finds.
struct Line {
  explicit Line(const Companion& coordinate) {
    const bool wraps = is_degrees(coordinate, Direction::east);
    const std::int64_t count = coordinate.dimensions.front().size;
    double least = INFINITY;
    double most = -INFINITY;
    double largest = 0;
    for_places(coordinate, 0, count, [&](std::int64_t place, std::span<const double> value) {
      const double gap = difference(std::exchange(last, value[0]), value[0], wraps);
      largest = std::max(largest, std::abs(last));
      if (place == 0) return;
      step += gap;
      least = std::min(least, gap);
      most = std::max(most, gap);
    });
    step /= static_cast<double>(count - 1);
    // Many a coordinate is, or once was, rounded to float32.
    const double rounding = std::min(largest * 0x1p-22, std::abs(step) / 2);
    is_even = std::isnormal(step) && most - least <= std::max(std::abs(step) / 50, rounding);
  }

  double last = 0;
  /// The mean.
  double step = 0;
  bool is_even = false;
};

// Of the values in one block, which come in row order.
class Mean {
 public:
  // A longitude is taken on from the one before, or from the start of the row before.
  void add(double value, std::int64_t row, bool is_longitude) {
    if (std::isnan(value)) return;
    if (count_++ == 0) row_start_ = value;
    const bool starts_row = std::exchange(row_, row) != row;
    const double near = starts_row ? row_start_ : latest_;
    latest_ = is_longitude ? value - 360 * std::nearbyint((value - near) / 360) : value;
    if (starts_row) row_start_ = latest_;
    sum_ += latest_;
  }

  double value() const { return count_ == 0 ? NAN : sum_ / static_cast<double>(count_); }

 private:
  double sum_ = 0;
  std::int64_t count_ = 0;
  std::int64_t row_ = -1;
  double row_start_ = 0;
  double latest_ = 0;
};

// How one companion is coarsened.
struct Blocks {
  Companion fine;
  /// For each of its dimensions.
  std::vector<std::int64_t> lengths;
  bool is_longitude = false;
  /// Of a coordinate of one axis, and of its bounds: its step, and how far its last block is taken
  /// to run on past the grid.
  double step = 0;
  double overhang = 0;

  std::vector<Dimension> dimensions() const {
    std::vector<Dimension> coarse = fine.dimensions;
    for (std::size_t axis = 0; axis < coarse.size(); ++axis)
      coarse[axis].size = ceil_div(coarse[axis].size, lengths[axis]);
    return coarse;
  }

  std::int64_t start_of(std::int64_t coarse_place) const {
    return std::min(coarse_place * lengths[0], fine.dimensions[0].size);
  }
  bool is_past_end(std::int64_t coarse_place) const {
    return start_of(coarse_place) == fine.dimensions[0].size;
  }

  // For each cell of a fine place, that of a coarse place.
  std::vector<std::int64_t> targets() const {
    const std::vector<Dimension> coarse = dimensions();
    std::vector<std::int64_t> outer{0};
    for (std::size_t axis = 1; axis < coarse.size(); ++axis) {
      std::vector<std::int64_t> inner;
      for (const std::int64_t target : outer) {
        for (std::int64_t i = 0; i < fine.dimensions[axis].size; ++i)
          inner.push_back(target * coarse[axis].size + i / lengths[axis]);
      }
      outer = std::move(inner);
    }
    return outer;
  }

  std::vector<double> means(std::int64_t first, std::int64_t count) const {
    const std::vector<std::int64_t> target = targets();
    const std::int64_t cells = cells_in_place(dimensions());
    const std::int64_t row_length = fine.dimensions.back().size;
    std::vector<Mean> all(static_cast<std::size_t>(count * cells));
    for_places(fine, start_of(first), start_of(first + count),
               [&](std::int64_t place, std::span<const double> values) {
                 Mean* const own = all.data() + (place / lengths[0] - first) * cells;
                 std::int64_t index = place * std::ssize(values);
                 for (std::size_t i = 0; i < values.size(); ++i)
                   own[target[i]].add(values[i], index++ / row_length, is_longitude);
               });
    std::vector<double> values(all.size());
    std::ranges::transform(all, values.begin(), &Mean::value);
    if (is_past_end(first + count)) values.back() += overhang / 2;
    return values;
  }

  // A pair of bounds need not be in the order of its coordinate.
  std::vector<double> outer_bounds(std::int64_t first, std::int64_t count) const {
    std::vector<double> values(static_cast<std::size_t>(2 * count));
    std::size_t far = 1;
    for_places(fine, start_of(first), start_of(first + count),
               [&](std::int64_t place, std::span<const double> ends) {
                 double* const own = values.data() + 2 * (place / lengths[0] - first);
                 if (place % lengths[0] == 0) {
                   far = difference(ends[0], ends[1], is_longitude) * step < 0 ? 0 : 1;
                   own[1 - far] = ends[1 - far];
                 }
                 own[far] = ends[far];
               });
    if (is_past_end(first + count)) values[values.size() - 2 + far] += overhang;
    return values;
  }

  Companion coarse(std::vector<double> (Blocks::*values)(std::int64_t, std::int64_t) const) const {
    const ElementType type = fine.type == ElementType::float32 ? fine.type : ElementType::float64;
    Attributes attributes = fine.attributes;
    CfDecoding::erase_from(attributes);
    erase_attributes(attributes, {"actual_range"});
    return {fine.name, dimensions(), type, std::move(attributes),
            [blocks = *this, values, type](std::int64_t first, std::int64_t count, void* cells) {
              if (count == 0) return;
              const std::vector<double> made = (blocks.*values)(first, count);
              store_cells(made.data(), ElementType::float64, std::ssize(made), cells, type);
            }};
  }
};

class Coarsener {
 public:
  Coarsener(const Metadata& fine, Shape block, bool needs_transform)
      : fine_(fine),
        block_(block),
        may_pass_pole_(needs_transform ||
                       std::ranges::any_of(fine.companions, [](const Companion& companion) {
                         return transform_in(companion.attributes).has_value();
                       })) {}

  Metadata metadata() const {
    Metadata coarse = fine_;
    Dimension& rows = coarse.dimensions.end()[-2];
    Dimension& cols = coarse.dimensions.back();
    rows.size = ceil_div(rows.size, block_.rows);
    cols.size = ceil_div(cols.size, block_.cols);
    coarse.companions.clear();
    for (const Companion& companion : fine_.companions) {
      if (std::optional<Companion> made = coarsened(companion)) {
        coarse.companions.push_back(std::move(*made));
      } else {
        coarse.left_out.push_back(companion.name);
      }
    }
    const auto correct = [&](Attributes& attributes) {
      for (const char* role : {"coordinates", "bounds", "climatology"})
        forget(coarse.left_out, attributes, role);
      const std::optional<GeoTransform> transform = transform_in(attributes);
      if (!transform) return;
      erase_attributes(attributes, {"GeoTransform"});
      if (const GeoTransform scaled = transform->scaled(block_);
          scaled.fits(coarse.companions, rows, cols))
        attributes.push_back(scaled.attribute());
    };
    for (Companion& companion : coarse.companions) correct(companion.attributes);
    correct(coarse.attributes);
    correct(coarse.file_attributes);
    return coarse;
  }

 private:
  static void forget(const std::vector<std::string>& names, Attributes& attributes,
                     const std::string& role) {
    std::vector<std::string> words = words_in(attributes, role);
    const auto is_gone = [&](const std::string& word) { return std::ranges::count(names, word); };
    if (std::erase_if(words, is_gone) > 0) set_words(attributes, role, words);
  }

  std::int64_t length_along(const Dimension& dimension) const {
    if (dimension.name.empty()) return 1;
    if (dimension.name == fine_.dimensions.back().name) return block_.cols;
    return dimension.name == fine_.dimensions.end()[-2].name ? block_.rows : 1;
  }

  // Null unless the companion is some coordinate's bounds.
  const Companion* bounded_by(const Companion& bounds) const {
    const auto found = std::ranges::find_if(fine_.companions, [&](const Companion& each) {
      return text_in(each.attributes, "bounds") == bounds.name ||
             text_in(each.attributes, "climatology") == bounds.name;
    });
    return found == fine_.companions.end() ? nullptr : &*found;
  }

  // Empty for text, and for the corners of a curvilinear grid's cells.
  std::optional<Companion> coarsened(const Companion& companion) const {
    Blocks blocks{companion};
    for (const Dimension& dimension : companion.dimensions)
      blocks.lengths.push_back(length_along(dimension));
    if (std::ranges::count(blocks.lengths, 1) == std::ssize(blocks.lengths)) return companion;
    const Companion* const bounded = bounded_by(companion);
    const Companion& coordinate = bounded != nullptr ? *bounded : companion;
    if (companion.texts || coordinate.texts || cells_in_place(companion.dimensions) == 0)
      return std::nullopt;
    blocks.is_longitude = is_degrees(coordinate, Direction::east);
    if (coordinate.dimensions.size() == 1) follow_line(coordinate, blocks);
    if (bounded == nullptr) return blocks.coarse(&Blocks::means);
    if (companion.dimensions.size() != 2 || companion.dimensions[1].size != 2) return std::nullopt;
    return blocks.coarse(&Blocks::outer_bounds);
  }

  void follow_line(const Companion& coordinate, Blocks& blocks) const {
    const Line line(coordinate);
    const std::int64_t length = blocks.lengths[0];
    const std::int64_t count = coordinate.dimensions[0].size;
    const double overhang = static_cast<double>(round_up(count, length) - count) * line.step;
    const double centre = line.last + overhang - static_cast<double>(length - 1) * line.step / 2;
    const bool passes_pole =
        is_degrees(coordinate, Direction::north) && std::abs(centre) > 90 + 1e-6;
    blocks.step = line.step;
    if (line.is_even && (may_pass_pole_ || !passes_pole)) blocks.overhang = overhang;
  }

  const Metadata& fine_;
  Shape block_;
  bool may_pass_pole_;
};

}  // namespace

Metadata coarse_metadata(const Metadata& fine, Shape block, bool needs_transform) {
  return block == Shape{1, 1} ? fine : Coarsener(fine, block, needs_transform).metadata();
}

}  // namespace chunkrun
