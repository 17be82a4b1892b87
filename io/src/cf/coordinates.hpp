#pragma once

#include "cf/cf_decoding.hpp"
#include "dataset/input_file.hpp"

/// Finding the variables that say where a dataset's cells are, as the CF conventions describe.
namespace chunkrun {

/// A variable of numbers or text that lies along some of a dataset's axes.
struct Coordinate {
  std::shared_ptr<const Variable> variable;
  std::vector<std::size_t> axes;  ///< For each of its own, the dataset's.
  bool is_dimension = false;      ///< It is its one axis's own, and not an auxiliary coordinate.
};

/// Those of its dimensions first, then those that its `coordinates` attribute names. `left_out`
/// gains the names of any that exist but cannot be used.
std::vector<Coordinate> coordinates_of(const InputFile& file, const Variable& dataset,
                                       std::vector<std::string>* left_out = nullptr);

/// The variable that the attribute `role` names, if that has the coordinate's axes and one more.
std::shared_ptr<const Variable> bounds_of(const InputFile& file, const Variable& coordinate,
                                          std::string_view role = "bounds");

using LineEnds = std::pair<double, double>;
/// The coordinates of a selection's first and last cells, if it runs along one axis that has any.
std::optional<LineEnds> ends_of_line(const InputFile& file, const Variable& dataset,
                                     const Selection& selection);

/// The physical values of a selection. Throws UsageError or IoError.
std::vector<double> read_values(const Variable& variable, const Selection& selection);
std::vector<double> read_values(const Variable& variable, CellReader& reader,
                                const CfDecoding& decoding, const Selection& selection);

}  // namespace chunkrun
