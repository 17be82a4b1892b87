#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace chunkrun {

/// The places `start`, `start + step` and so on along one axis.
struct AxisRange {
  std::int64_t start = 0;
  std::int64_t count = 0;
  std::int64_t step = 1;    ///< May be negative.
  bool is_dropped = false;  ///< An integer index chose the one place, so the result lacks the axis.

  constexpr std::int64_t at(std::int64_t index) const { return start + index * step; }
  bool operator==(const AxisRange&) const = default;
};

/// Part of an array, in NumPy's notation. The default is all of it.
class Slice {
 public:
  /// Reads `[0,3,:,10:-5:2]` or `[...,::-1]`. Throws UsageError.
  static Slice parse(std::string_view text);

  /// Whether this is the default, which was never written.
  bool empty() const { return items_.empty(); }
  /// As it was written.
  const std::string& text() const { return text_; }

  /// One range for each of `sides`, by NumPy's rules. Throws UsageError if an index is out of range
  /// or nothing is left.
  std::vector<AxisRange> resolve(const std::vector<std::int64_t>& sides) const;

  /// For each of that many axes, whether it is given an index or a range other than a bare colon.
  std::vector<bool> named_axes(std::size_t count) const;

 private:
  struct Item {
    enum class Kind { range, index, ellipsis } kind = Kind::range;
    std::optional<std::int64_t> start;
    std::optional<std::int64_t> stop;
    std::int64_t step = 1;
  };

  std::vector<Item> items_for(std::size_t axis_count) const;
  Item parse_item(std::string_view text) const;
  AxisRange resolve_item(const Item& item, std::size_t axis, std::int64_t side) const;
  [[noreturn]] void refuse(std::string_view problem) const;

  std::string text_;
  std::vector<Item> items_;
};

}  // namespace chunkrun
