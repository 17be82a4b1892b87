#pragma once

#include <chunkrun/io/metadata.hpp>
#include <limits>
#include <optional>
#include <vector>

namespace chunkrun {

/// Turns stored numbers into physical values, by a dataset's CF attributes.
class CfDecoding {
 public:
  CfDecoding(const Attributes& attributes, ElementType stored);

  /// Whether any value differs from its stored number.
  bool changes_values() const;

  /// `Real` is float or double. `stored` may be the last bytes of `values`.
  template <class Real>
  void decode(const void* stored, std::int64_t count, Real* values) const;

  /// Erases the attributes that describe stored numbers, and no longer hold once they are decoded.
  static void erase_from(Attributes& attributes);

 private:
  template <class Number, class Real>
  void decode_as(const std::byte* stored, std::int64_t count, Real* values) const;

  ElementType stored_;
  ElementType meant_;  ///< The stored type, or its unsigned twin.
  std::vector<long double> missing_;
  long double lowest_valid_ = -std::numeric_limits<long double>::infinity();
  long double highest_valid_ = std::numeric_limits<long double>::infinity();
  std::optional<double> scale_;
  std::optional<double> offset_;
};

}  // namespace chunkrun
