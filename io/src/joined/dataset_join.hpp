#pragma once

#include <map>

#include "joined/gathered_coordinate.hpp"
#include "joined/joined_variable.hpp"
#include "joined/member_checks.hpp"

namespace chunkrun {

/// Variables that stand in for the first file's, by path. A null one hides it.
using Overlay = std::map<std::string, std::shared_ptr<const Variable>>;

/// Joins one dataset and the coordinates along its joined axis, from one look at each file.
class DatasetJoin {
 public:
  /// `dataset` is the first file's, and has numbers. That file must outlive the join.
  DatasetJoin(std::filesystem::path pattern, const InputFile& first,
              const std::shared_ptr<const Variable>& dataset, const JoinOptions& options);

  /// Takes each file in order, the first included. Throws UsageError or IoError, which name it.
  void add(const InputFile& file);
  Overlay finish();

 private:
  /// A coordinate with more axes than the joined one, which is read only when it is needed.
  struct WideCoordinate {
    Coordinate model;
    std::shared_ptr<JoinedVariable> joined;
    std::string problem;
  };

  std::vector<Coordinate> coordinates_in(const InputFile& file, const Variable& dataset) const;
  void add_coordinates(const InputFile& file, const Variable& dataset);
  const GatheredCoordinate* axis_coordinate() const;
  std::string axis_path(const GatheredCoordinate* coordinate) const;
  std::optional<std::string> order_warning(const GatheredCoordinate& coordinate) const;

  std::filesystem::path pattern_;
  std::string first_name_;
  bool is_stacked_;
  std::shared_ptr<JoinedVariable> joined_;
  MemberChecks checks_;
  std::vector<GatheredCoordinate> gathered_;
  std::vector<WideCoordinate> wide_;
};

}  // namespace chunkrun
