#pragma once

#include <limits>
#include <optional>
#include <vector>

#include "hdf5_api.hpp"

namespace chunkrun {

/// Turns stored numbers into physical values, by a dataset's CF attributes.
class CfDecoding {
 public:
  /// The caller holds an hdf5::Lock. Throws hdf5::Failure.
  CfDecoding(hid_t dataset, ElementType stored);

  /// Whether any value differs from its stored number.
  bool changes_values() const;

  /// `Real` is float or double.
  template <class Real>
  void decode(const void* stored, std::int64_t count, Real* values) const;

 private:
  ElementType stored_;
  ElementType meant_;  ///< The stored type, or its unsigned twin.
  std::vector<double> missing_;
  double lowest_valid_ = -std::numeric_limits<double>::infinity();
  double highest_valid_ = std::numeric_limits<double>::infinity();
  std::optional<double> scale_;
  std::optional<double> offset_;
};

}  // namespace chunkrun
