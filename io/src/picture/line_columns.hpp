#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace chunkrun {

/// A linear axis, from `low` to a `high` above it.
struct Extent {
  double low = 0;
  double high = 1;

  /// One that has both values a little way inside it, even if they are equal.
  static Extent around(double least, double most);
  double share_of(double value) const { return (value / 2 - low / 2) / (high / 2 - low / 2); }
};

/// A line of any length, reduced to what each column of pixels shows of it.
class LineColumns {
 public:
  struct Point {
    double x = 0;
    double y = 0;
  };

  struct Column {
    Point first;
    Point last;
    Point lowest;
    Point highest;
    /// Whether no gap lies between `first` and the column before.
    bool is_joined = false;
  };

  LineColumns(Extent x, std::int64_t pixels) : x_(x), pixels_(pixels) {}

  /// Points come in the order of x, up or down. A y that is not finite is a gap.
  void add(Point point);

  const Extent& x() const { return x_; }
  /// Those that have any point, in the points' order.
  std::span<const Column> columns() const { return columns_; }
  /// Of all the points, with a margin.
  Extent y() const;

 private:
  Extent x_;
  std::int64_t pixels_;
  std::vector<Column> columns_;
  std::optional<std::int64_t> last_pixel_;
  bool is_after_gap_ = true;
};

}  // namespace chunkrun
