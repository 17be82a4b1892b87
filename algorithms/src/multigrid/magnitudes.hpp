#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <numeric>

namespace chunkrun::algorithms {

/// Counts numbers by their size, to find those that dwarf the rest, as an undeclared fill value
/// does. A solution is right only to a share of the largest.
class Magnitudes {
 public:
  void add(double value) {
    if (value != 0) ++counts_[std::bit_cast<std::uint64_t>(value) << 1 >> 56];
  }

  void add(const Magnitudes& other) {
    for (std::size_t i = 0; i < counts_.size(); ++i) counts_[i] += other.counts_[i];
  }

  /// How many are over 2^16 times as large as all the others, if those are a hundredth of all.
  std::int64_t giants() const {
    const std::int64_t all = std::accumulate(counts_.begin(), counts_.end(), std::int64_t{0});
    std::int64_t above = 0;
    for (std::size_t i = counts_.size() - 1; i >= 2; --i) {
      above += counts_[i];
      if (above > 0 && counts_[i - 1] + counts_[i - 2] == 0)
        return all - above > all / 100 ? above : 0;
    }
    return 0;
  }

 private:
  /// Each spans a factor of 2^8.
  std::array<std::int64_t, 256> counts_{};
};

}  // namespace chunkrun::algorithms
