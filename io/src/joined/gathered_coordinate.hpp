#pragma once

#include "cf/coordinates.hpp"
#include "joined/time_units.hpp"

namespace chunkrun {

/// A coordinate with one value for each place along the joined axis, or for each file, and its
/// bounds. They are read from the members in turn, and kept in memory.
class GatheredCoordinate {
 public:
  /// It takes after the first file's, and is empty until add().
  GatheredCoordinate(const InputFile& file, Coordinate model);

  /// Appends a member's, which serves that many places. `own` is null if the file has none.
  void add(const InputFile& file, const Variable* own, std::int64_t places);

  const Coordinate& model() const { return model_; }
  bool is_time() const;
  bool is_left_out() const { return !columns_.front().problem.empty(); }
  bool varies() const;
  /// The first place at which a time does not rise, or another coordinate stops or turns back.
  std::optional<std::int64_t> first_out_of_order() const;

  /// The coordinate or its bounds, joined. If that could not be done, it has a `problem`.
  struct Result {
    std::string path;
    std::shared_ptr<const Variable> variable;
    std::string problem;
  };
  /// They lie along the dimension `axis`.
  std::vector<Result> results(const std::filesystem::path& pattern, const std::string& axis) const;

 private:
  struct Column {
    /// The attribute that names these bounds. Empty for the coordinate itself.
    std::string role;
    std::shared_ptr<const Variable> model;
    /// The values for each place.
    std::int64_t width = 1;
    /// What gives the first member's numbers their meaning, and whether all have had the same.
    std::string meaning;
    bool is_alike = true;
    std::vector<std::byte> numbers;
    /// In nanoseconds from the epoch of time_, if there is one.
    std::vector<long double> values;
    std::vector<std::string> texts;
    std::string problem;
  };

  void append(Column& column, const Variable& own, const Variable& coordinate,
              std::int64_t places) const;
  /// Multiplies and shifts a member's values into those that are kept. Throws UsageError.
  std::pair<long double, long double> conversion_of(const Variable& own,
                                                    const Variable& coordinate) const;
  /// The longest in which all times are whole, if the first file stores them as integers.
  std::optional<TimeUnits> whole_units() const;
  std::shared_ptr<const Variable> variable_of(const Column& column,
                                              const std::filesystem::path& pattern,
                                              const std::string& axis) const;

  Coordinate model_;
  std::string units_;
  std::string calendar_;
  std::optional<TimeUnits> time_;
  std::vector<Column> columns_;
};

}  // namespace chunkrun
