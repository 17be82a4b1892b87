#pragma once

#include <chunkrun/io/file_info.hpp>
#include <set>

#include "dataset/input_file.hpp"

/// Finding the cells that a user means, and saying what is wrong when there are none.
namespace chunkrun {

/// A variable of numbers, and the part of it that a slice takes.
struct SelectedCells {
  std::shared_ptr<const Variable> variable;
  Selection selection;
  /// For each axis, whether the slice says anything of it.
  std::vector<bool> is_named;
  /// About how it was chosen.
  std::vector<std::string> warnings;
};

/// `dataset`, or the file's only grid if that is empty. The slice leaves two axes or more. Throws
/// UsageError.
SelectedCells find_grid(const InputFile& file, const std::string& dataset, const Slice& slice);

/// The same where the slice leaves one axis.
SelectedCells find_series(const InputFile& file, const std::string& dataset, const Slice& slice);

/// Either of those. With no `dataset`, a file that has any grid means a grid.
SelectedCells find_grid_or_series(const InputFile& file, const std::string& dataset,
                                  const Slice& slice);

/// The same for any number of axes.
SelectedCells find_cells(const InputFile& file, const std::string& dataset, const Slice& slice);

/// Of a variable of numbers, apart from whether it is a coordinate.
GridInfo info_of(const Variable& variable);

struct GridList {
  /// The paths of variables of numbers with two axes or more.
  std::vector<std::string> all;
  /// Those that are other variables' coordinates or bounds.
  std::set<std::string> coordinates;
  /// The paths of those with one axis, apart from coordinates.
  std::vector<std::string> series;
};

GridList list_grids(const InputFile& file);

/// Why each dataset or link that cannot be opened cannot be.
struct Unopenable {
  std::vector<std::string> datasets;
  std::vector<std::string> links;
};

Unopenable list_unopenable(const InputFile& file);

}  // namespace chunkrun
