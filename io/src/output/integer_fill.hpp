#pragma once

#include <chunkrun/core/cell_conversion.hpp>
#include <chunkrun/core/element_type.hpp>
#include <chunkrun/io/team.hpp>
#include <mutex>
#include <optional>
#include <vector>

namespace chunkrun {

/// Chooses the `_FillValue` of an integer output, which is known only after its last cell.
///
/// The candidates are numbered inwards from the least signed or greatest unsigned value. Meanwhile
/// each chunk marks its NaNs with the first candidate that none of its valid cells has. Nearly
/// always that is the first of all, and stays. Otherwise the chunk is patched at the end.
class IntegerFill {
 public:
  /// What to remember about a chunk.
  struct Marks {
    std::uint16_t nan_candidate = 0;
    bool has_nans = false;
    bool uses_first_candidate = false;
  };

  explicit IntegerFill(ElementType type);

  /// Converts cells as store_cells() does. Each stands for `weight` cells. Thread-safe.
  Marks store(const void* cells, ElementType type, std::int64_t count, std::int64_t weight,
              void* result);

  /// Takes in what the other members have stored.
  void pool_with(const Team& team);

  /// Chooses, after the last store(). `has_gaps` is whether any cell was never written, and
  /// `has_background` whether the dataset has an HDF5 fill value. With `has_default_fill`, cells
  /// that hold NetCDF's default are missing.
  void settle(bool has_gaps, bool has_background, bool has_default_fill);

  /// The bits of the value to declare, if one is needed and there is one.
  std::optional<std::uint64_t> declared() const;
  /// Whether readers would mask valid cells unless the HDF5 fill value goes.
  bool forbids_background() const { return forbids_background_; }
  std::int64_t saturated_cells() const { return saturated_; }

  bool needs_patch(Marks marks) const;
  void patch(void* cells, std::int64_t count, Marks marks) const;

 private:
  std::uint64_t bits_of(std::size_t candidate) const { return first_bits_ ^ candidate; }

  ElementType type_;
  bool is_signed_;
  std::uint64_t first_bits_;
  std::size_t candidate_count_;

  std::mutex mutex_;
  std::vector<std::uint8_t> is_used_;
  bool has_nans_ = false;
  std::int64_t saturated_ = 0;
  /// Valid cells that have the first candidate, and not by saturation.
  std::int64_t colliding_ = 0;

  std::optional<std::size_t> chosen_;
  bool moves_cells_ = false;
  bool forbids_background_ = false;
};

}  // namespace chunkrun
