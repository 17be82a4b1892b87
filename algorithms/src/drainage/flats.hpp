#pragma once

#include <atomic>

#include "drainage/compass.hpp"
#include "rims/passes.hpp"

namespace chunkrun::algorithms {

/// Gives every cell of filled heights a course. Across a flat, water goes towards the flat's exits
/// and away from its higher border, by the distance to each in steps between neighbours.
class Router {
 public:
  static constexpr double survey_weight = 2;
  static constexpr std::int64_t work_per_cell = 26;
  static constexpr std::int64_t bytes_per_slot = 10;

  /// Finds the descents, and settles the distances on the rims.
  Router(Passes& passes, const Compass& compass, const Grid& filled);

  /// A byte for each cell, which is all that courses() needs of the heights.
  const Grid& states() const { return states_; }
  /// Of one tile of states(), in its frame. The ring has missing_course. It keeps a byte a cell of
  /// the arena.
  std::span<Course> courses(const Frame& frame, std::span<const std::uint8_t> cells,
                            Arena& arena) const;

  std::int64_t flat_cells() const { return flat_cells_; }

 private:
  using Distance = std::uint32_t;
  enum class News : std::uint8_t { none, to_spread, to_pass_on };

  /// The distances from the exits, or from the higher borders.
  struct Field {
    /// The bits of a state that mark where it starts, and the flat cells that it has yet to reach.
    std::uint8_t source_bit;
    std::uint8_t open_bit;
    /// By slot. A cell that is not flat has 0.
    std::vector<Distance> distances;
    std::vector<News> news;
  };

  enum class Seeds { sources, news, all };

  template <class Real>
  void survey(const Frame& frame, const VisitedTile& tile, Arena arena);
  void spread(const Frame& frame, const Field& field, Seeds seeds, std::span<std::uint8_t> states,
              std::span<Distance> distances, Arena arena) const;
  void update_rim(const Frame& frame, Seeds seeds, std::span<std::uint8_t> states, Arena arena);
  std::vector<std::size_t> pass_on(const std::vector<std::size_t>& tiles);

  const Rims& rims_;
  const Compass& compass_;
  Grid states_;
  std::array<Field, 2> fields_;
  std::atomic<std::int64_t> flat_cells_ = 0;
};

}  // namespace chunkrun::algorithms
