#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>

namespace chunkrun::algorithms {

/// A sum of up to 2^45 finite reals that does not depend on their order.
class ExactSum {
 public:
  void add(double value) {
    const auto bits = std::bit_cast<std::uint64_t>(value);
    const std::uint64_t exponent = bits >> 52 & 2047;
    const auto digits = static_cast<std::int64_t>((bits & ((std::uint64_t{1} << 52) - 1)) |
                                                  std::uint64_t{exponent != 0} << 52);
    const std::int64_t signed_digits = value < 0 ? -digits : digits;
    Bin& bin = bins_[exponent + (exponent == 0)];
    bin[0] += signed_digits & part_mask;
    bin[1] += signed_digits >> part_bits & part_mask;
    bin[2] += signed_digits >> 2 * part_bits;
  }

  void add(const ExactSum& other) {
    for (std::size_t k = 0; k < bins_.size(); ++k) {
      for (std::size_t part = 0; part < Bin().size(); ++part)
        bins_[k][part] += other.bins_[k][part];
    }
  }

  long double value() const {
    long double sum = 0;
    for (std::size_t k = 0; k < bins_.size(); ++k) {
      for (std::size_t part = 0; part < Bin().size(); ++part) {
        if (bins_[k][part] == 0) continue;
        sum += std::ldexp(static_cast<long double>(bins_[k][part]),
                          static_cast<int>(k + part_bits * part) - 1075);
      }
    }
    return sum;
  }

 private:
  static constexpr int part_bits = 18;
  static constexpr std::int64_t part_mask = (1 << part_bits) - 1;
  /// The digits of the values that have one exponent, in three parts.
  using Bin = std::array<std::int64_t, 3>;

  std::array<Bin, 2048> bins_{};
};

}  // namespace chunkrun::algorithms
