#pragma once

#include <set>

#include "ground/grid_axes.hpp"

namespace chunkrun {

/// Compares each member with the first, in what does not keep their cells from being joined. A
/// thousand files with one fault get one warning.
class MemberChecks {
 public:
  /// The file must outlive it.
  MemberChecks(const InputFile& first, std::shared_ptr<const Variable> dataset, bool is_stacked,
               bool raw);

  /// Throws UsageError if its grid is the first's in another order.
  void check(const InputFile& file, const std::shared_ptr<const Variable>& dataset);
  std::vector<std::string> warnings() const;

 private:
  /// The members with one fault.
  struct Tally {
    std::string first_label;
    std::int64_t count = 0;

    void add(const Variable& dataset);
    std::string names() const;
  };

  SelectedCells cells_of(std::shared_ptr<const Variable> dataset) const;
  void check_grid(const InputFile& file, const std::shared_ptr<const Variable>& dataset);
  void check_encoding(const InputFile& file, const Variable& dataset);

  bool is_stacked_;
  bool raw_;
  SelectedCells first_cells_;
  /// Empty for a series.
  std::optional<GridAxes> first_axes_;
  std::string units_;
  Tally on_other_grid_;
  Tally in_other_units_;
  /// Without the label that starts them.
  std::set<std::string> encoding_faults_;
  std::vector<std::string> encoding_warnings_;
};

}  // namespace chunkrun
