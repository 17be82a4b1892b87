#pragma once

#include "rule/rule.hpp"

namespace chunkrun {

/// What opencl/taps.cl reads and writes: three words for each source and ten for each set of
/// receivers, or four and fourteen in a volume. Then there is a record for each step, which holds
/// the sources' values and the samples.
class TapTable final : public StepTable {
 public:
  /// The rule must outlive the table.
  explicit TapTable(const Rule& rule) : rule_(rule) {}

  /// Throws UsageError if a tap is outside the grid.
  void check(Shape grid) const;

  /// Padded to whole words.
  std::int64_t record_reals() const;

  /// Where kernels need look for taps. Its words mark which 64ths of the rows have any, which row
  /// numbers modulo 64 do, and which 64ths of the columns do. The last holds the two bands' shifts.
  cl_ulong4 map(Shape grid) const;

  std::int64_t word_count(std::int64_t steps) const override;
  void fill(std::int64_t first_step, std::int64_t steps,
            std::span<std::uint64_t> words) const override;
  bool has_results() const override { return !rule_.options.receivers.empty(); }
  void take(std::int64_t first_step, std::int64_t steps,
            std::span<const std::uint64_t> words) const override;
  std::vector<Box> cells() const override;

 private:
  std::vector<Receivers> lattices() const;
  std::int64_t axis_count() const { return rule_.is_volume() ? 3 : 2; }

  const Rule& rule_;
};

}  // namespace chunkrun
